"""How text divides into rows and cells, and how cells are read as keys."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sortcore.buffers import Bytes
from sortcore.errors import SortError
from sortcore.formats.text._rows import Fault, find_rows
from sortcore.formats.text._scan import Reading

NO_LIMIT = 1 << 62


@dataclass(frozen=True)
class Syntax:
    """By default, lines that are not divided into fields."""

    separator: bytes | None = b"\n"  # None stands for any run of spaces and tabs.
    ending: bytes = b"\n"  # What a last row gets, if it has none. Its last byte ends every row.
    has_quotes: bool = False
    n_columns: int = 0  # Lines may have any number of fields.

    @property
    def terminator(self) -> bytes:
        return self.ending[-1:]


class Rule(NamedTuple):
    """One part of a key: the cells `first` to `last`, counted from 0. -1 is the end of the row."""

    first: int
    last: int
    reading: Reading
    descending: bool = False
    nulls_first: bool = False
    point: int = ord(".")
    grouped: bool = False  # Whether the other of `.` and `,` may separate thousands.
    name: str = ""  # As the user calls the column.


class Text(NamedTuple):
    """Whole rows of one input, each with its terminator."""

    data: Bytes
    n_lines: int
    name: str = "text"
    first_line: int | None = 1  # Unknown if the file was entered at an offset.
    offset: int = 0

    @classmethod
    def of(cls, data: bytes | Bytes, syntax: Syntax, name: str = "text", line: int = 1) -> "Text":
        """Return the whole rows at the start of `data`."""
        array = np.frombuffer(data, np.uint8)
        n_bytes, n_lines = find_rows(syntax, array, NO_LIMIT)
        return cls(array[:n_bytes], n_lines, name, line)

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def place(self, start: int, syntax: Syntax) -> str:
        """Name the row that starts at `data[start]`."""
        if self.first_line is None:
            return f"{self.name}: the row at byte {self.offset + start}"
        n_before = np.count_nonzero(self.data[:start] == ord(syntax.terminator))
        return f"{self.name}: the row on line {self.first_line + n_before}"


def malformed(place: str, syntax: Syntax, fault: int, n_cells: int = 0) -> SortError:
    if fault == Fault.OPEN_QUOTE:
        return SortError(
            f"{place} opens a quote that is not closed at the end of its cell. "
            "Mend the row, or give --no-quotes if quotes are ordinary characters."
        )
    return SortError(
        f"{place} has {n_cells} cell{'s' * (n_cells != 1)}, where the table has "
        f"{syntax.n_columns} column{'s' * (syntax.n_columns != 1)}. Mend the row, or check "
        f"--separator (taken as {(syntax.separator or b'').decode('latin-1')!r})."
    )
