"""A document on the terminal."""

import rich.table
import rich.text
from rich.console import Console, RenderableType
from rich.padding import Padding

from sortbench.report.document import Document, Table, Text

_STYLES = {"plain": "", "strong": "bold", "good": "green", "bad": "red", "faint": "dim"}
_MAX_WIDTH = 100


def print_document(document: Document) -> None:
    console = Console(highlight=False)
    console.width = min(console.width, _MAX_WIDTH) if console.is_terminal else _MAX_WIDTH
    summary = _text(document.summary)
    summary.stylize("bold")
    console.print(_text(Text(document.title, "strong")), summary, sep="\n")
    bar_width = 20 if console.width == _MAX_WIDTH else 10
    bar = "#" if console.options.ascii_only else "\N{BLACK SQUARE}"
    for section in document.sections:
        console.print("", rich.text.Text(str(Text(section.title)), "bold cyan"), sep="\n")
        for at, part in enumerate(section.parts):
            drawn = _text(part) if isinstance(part, Text) else _table(part, bar * bar_width)
            gap = 1 if at and isinstance(part, Table) else 0
            with console.capture() as lines:
                console.print(Padding(drawn, (gap, 0, 0, 2), expand=False))
            print(*map(str.rstrip, lines.get().splitlines()), sep="\n")  # Rich pads every line.
    if len(document.sections) > 2:  # By now the first lines have scrolled out of sight.
        console.print("", summary, sep="\n")


def _text(text: Text) -> rich.text.Text:
    return rich.text.Text(str(text), _STYLES[text.tone])


def _table(table: Table, full_bar: str) -> RenderableType:
    drawn = rich.table.Table(
        box=None, pad_edge=False, show_header=bool(table.headings), header_style="dim"
    )
    columns = table.columns
    for at in columns:
        drawn.add_column(
            table.headings[at] if table.headings else "",
            justify="right" if at in table.numeric else "left",
            overflow="fold",
        )
    for row in table.rows:
        cells = [_text(row.cells[at]) for at in columns]
        if row.bar is not None:
            cells.append(rich.text.Text(full_bar[: round(row.bar * len(full_bar))], "cyan"))
        drawn.add_row(*cells)
    return drawn
