"""Sections and tables of plain text, which the terminal, Markdown and HTML forms all draw."""

import math
from dataclasses import dataclass, field
from typing import Literal

from sortbench.report.record import MB

Tone = Literal["plain", "strong", "good", "bad", "faint"]


@dataclass(frozen=True)
class Text:
    words: str
    tone: Tone = "plain"
    link: str | None = None

    def __str__(self) -> str:
        """The words, without characters that would steer a terminal or cannot be encoded."""
        return "".join(char if char.isprintable() else "?" for char in self.words)


@dataclass(frozen=True)
class Row:
    cells: list[Text]
    bar: float | None = None  # A length from 0 to 1.


@dataclass
class Table:
    headings: list[str] = field(default_factory=list)  # Empty for a list of labelled facts.
    numeric: range = range(0)  # The columns that align to the right.
    rows: list[Row] = field(default_factory=list)

    def add(self, *cells: str | Text, tone: Tone = "plain", bar: float | None = None) -> None:
        texts = [Text(cell, tone) if isinstance(cell, str) else cell for cell in cells]
        self.rows.append(Row(texts, None if bar is None else min(max(bar, 0), 1)))

    @property
    def columns(self) -> list[int]:
        """The columns that hold any text."""
        cells = zip(*(row.cells for row in self.rows), strict=True)
        return [at for at, column in enumerate(cells) if any(cell.words for cell in column)]

    @property
    def has_bars(self) -> bool:
        return any(row.bar is not None for row in self.rows)


@dataclass(frozen=True)
class Section:
    title: str
    parts: list[Text | Table]


@dataclass(frozen=True)
class Document:
    title: str
    summary: Text
    sections: list[Section]


def number(value: float) -> str:
    """Write at least three significant digits, never with an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def duration(seconds: float) -> str:
    return f"{seconds:,.3f} s" if seconds < 10 else f"{seconds:,.1f} s"


def speed(bytes_per_second: float) -> str:
    return f"{number(bytes_per_second / MB)} MB/s"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"
