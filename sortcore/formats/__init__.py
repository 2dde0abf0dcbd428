"""The file formats, and the choice between them."""

import re
from collections.abc import Sequence
from typing import Any

from sortcore.errors import SortError
from sortcore.formats.names import FORMATS, format_of
from sortcore.formats.options import FormatOptions, given_options, refuse_misplaced
from sortcore.formats.record_layout import RecordLayout
from sortcore.formats.records import Records
from sortcore.rows import Format
from sortcore.storage.files import File, Input
from sortcore.workspace import Workspace

__all__ = ["CONVERTIBLE", "FormatOptions", "choose_format", "open_format"]

_GENSORT_ASCII = re.compile(rb"[ -~]{10}  [0-9A-F]{32}  [0-9A-F]{52}\r\n")
CONVERTIBLE = {"parquet", "arrow"}


def open_format(
    inputs: Sequence[Input], output: str | None, workspace: Workspace, options: FormatOptions
) -> Format[Any]:
    """Return the format of `inputs`, having read as much of them as it takes to know their keys."""
    name = choose_format(inputs, output, options)
    refuse_misplaced(options, name)
    if name == "records":
        size, key, is_stated = options.get("record_size"), options.get("key"), options.get("format")
        return Records(RecordLayout.parse(size, key, is_stated=bool(is_stated)))

    written = format_of(output or "")
    if written not in (None, name, "lines") and name != "lines" and {name, written} != CONVERTIBLE:
        raise SortError(
            f"{output}: the input is {name}, and sorting does not convert it to {written}. "
            "Give the output another extension."
        )
    # Each is imported only here, so that a sort of records starts without them.
    if name == "lines":
        from sortcore.formats.text.lines import open_lines

        return open_lines(inputs, output, workspace, options)
    if name in ("csv", "tsv"):
        from sortcore.formats.text.csv import open_csv

        return open_csv(name, inputs, output, workspace, options)
    from sortcore.formats.arrow.tables import open_table

    return open_table(name, inputs, output, workspace, options)


def choose_format(inputs: Sequence[Input], output: str | None, options: FormatOptions) -> str:
    """Go by `format`, then the inputs' extensions, then for a pipe the output's."""
    given = given_options(options)
    if stated := options.get("format"):
        if stated.lower() not in FORMATS:
            raise SortError(f"{stated!r} is not a format. Use one of {', '.join(FORMATS)}.")
        return stated.lower()
    examples = {format_of(each.name): each for each in reversed(inputs)}
    examples.pop(None, None)
    if len(examples) > 1:
        first, second, *_ = (each.name for each in examples.values())
        raise SortError(
            f"{first} and {second} have different formats. Name files of one, or give --format."
        )
    is_piped = not any(isinstance(each, File) for each in inputs)
    name = next(iter(examples), format_of(output or "") if is_piped else None)
    if name == "lines":  # gensort's ASCII records are often saved as .txt.
        is_gensort = not given and any(map(_starts_as_gensort, inputs[:1]))
        return "records" if is_gensort or given & {"record_size", "key"} else name
    return name or "records"


def _starts_as_gensort(given: Input) -> bool:
    if not isinstance(given, File):
        return False
    return bool(_GENSORT_ASCII.fullmatch(given.read(0, min(given.size, 100)).tobytes()))
