"""The options that describe files and their keys, and the formats to which each applies."""

from typing import TypedDict

from sortcore.errors import SortError
from sortcore.formats.by import By
from sortcore.keys.records import KeySpecs

DROPPED = "duplicates dropped"  # The counter of rows that `unique` left out.


class FormatOptions(TypedDict, total=False):
    """How files are laid out, and what orders them. None stands for the default."""

    format: str | None
    record_size: int | None
    key: KeySpecs | None
    by: By | None
    reverse: bool | None
    unique: bool | None
    numeric: bool | None
    separator: str | None
    no_header: bool | None
    no_quotes: bool | None
    title_lines: int | None
    decimal: str | None
    encoding: str | None
    compression: str | None


_SHARED = {"format", "by", "reverse", "unique", "compression"}
_TEXT = _SHARED | {"numeric", "separator", "decimal", "encoding"}
_CSV = _TEXT | {"no_header", "no_quotes", "title_lines"}
_APPLICABLE = {
    "records": {"format", "record_size", "key"},
    "lines": _TEXT,
    "csv": _CSV,
    "tsv": _CSV,
    "parquet": _SHARED,
    "arrow": _SHARED,
}


def given_options(options: FormatOptions) -> set[str]:
    if unknown := options.keys() - FormatOptions.__annotations__.keys():
        raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}.")
    return {name for name, value in options.items() if value is not None and value is not False}


def refuse_misplaced(options: FormatOptions, format_name: str) -> None:
    for name in sorted(given_options(options) - _APPLICABLE[format_name]):
        formats = " or ".join(each for each, names in _APPLICABLE.items() if name in names)
        raise SortError(
            f"--{name.replace('_', '-')} does not apply to {format_name}, which the input is taken "
            f"to be. Leave it out, or give --format {formats}."
        )
