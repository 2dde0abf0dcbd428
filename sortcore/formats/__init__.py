"""The file formats, and the choice between them."""

from collections.abc import Sequence
from typing import Any, TypedDict

from sortcore.errors import SortError
from sortcore.formats.record_layout import KeySpecs, RecordLayout
from sortcore.formats.records import Records
from sortcore.rows import Format
from sortcore.storage.files import Input
from sortcore.workspace import Workspace


class FormatOptions(TypedDict, total=False):
    """How files are laid out, and what orders them. None stands for the default."""

    format: str | None
    record_size: int | None
    key: KeySpecs | None


def open_format(
    inputs: Sequence[Input], output: str | None, workspace: Workspace, options: FormatOptions
) -> Format[Any]:
    if unknown := options.keys() - FormatOptions.__annotations__.keys():
        raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}.")
    name = options.get("format")
    if name not in (None, "records"):
        raise SortError(f"{name!r} is not a format. Use records.")
    size, key = options.get("record_size"), options.get("key")
    return Records(RecordLayout.parse(size, key, is_stated=name is not None))
