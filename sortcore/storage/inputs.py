"""From the names that a user gives to the files that they mean."""

import glob
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from sortcore.errors import SortError
from sortcore.storage.files import Input, LocalFile, Stream

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]


def names_of(locations: Locations) -> list[str]:
    if isinstance(locations, str | os.PathLike):
        return [os.fspath(locations)]
    return [os.fspath(location) for location in locations]


def find_inputs(locations: Locations) -> list[Input]:
    """Expand files, directories, globs and `-`, in the order given.

    Directories and globs are read in byte order of name, without names that begin with `_` or `.`.
    """
    names = names_of(locations)
    if not names:
        raise SortError("No input was given. Name a file, a directory or a glob.")
    if names.count("-") > 1:
        raise SortError("Standard input can be read only once. Give `-` once.")
    return [found for name in names for found in _expand(name)]


def match_glob(name: str) -> list[str]:
    """Return the paths that `name` stands for. An existing path is never taken for a pattern."""
    if os.path.lexists(name) or glob.escape(name) == name:
        return [name]
    return _visible(glob.glob(name))


def _expand(name: str) -> Iterator[Input]:
    if name == "-":
        yield Stream(name)
        return
    paths = match_glob(name)
    if not paths:
        raise SortError(f"{name}: no file matches this pattern. Check the spelling and the folder.")
    for path in paths:
        if os.path.isdir(path):
            yield from map(_open, _visible(os.path.join(path, entry) for entry in os.listdir(path)))
        else:
            yield _open(path)


def _visible(paths: Iterable[str]) -> list[str]:
    shown = (path for path in paths if not PurePath(path).name.startswith(("_", ".")))
    return sorted(shown, key=os.fsencode)


def _open(path: str) -> Input:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise SortError(
            f"{path}: an input directory holds another directory. "
            f"Name the files with a glob, such as '{os.path.dirname(path)}/*/*'."
        )
    return LocalFile(path) if stat.S_ISREG(status.st_mode) else Stream(path)
