"""The errors that a user can act on."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


class SortError(ValueError):
    """The input or an option cannot be used. The message gives the cause and the next step."""


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Make a system error name `path`, not a descriptor or a temporary file."""
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path)
        del error.filename2
        raise
