"""Lines of text, ordered as `LC_ALL=C sort -s` orders them."""

import codecs
import logging
import re
from collections.abc import Sequence

from sortcore.errors import SortError
from sortcore.formats.by import Term, parse_by
from sortcore.formats.options import FormatOptions
from sortcore.formats.text._scan import Reading
from sortcore.formats.text.column_types import DATE_READINGS, decimal_mark
from sortcore.formats.text.format import (
    TextFormat,
    TextReader,
    parse_separator,
    refuse_wide_text,
    text_output,
)
from sortcore.formats.text.rows import TextRows
from sortcore.formats.text.syntax import Rule, Syntax
from sortcore.storage.files import Input
from sortcore.workspace import Workspace

_FIELDS = re.compile(r" *([1-9]\d{0,5})(?:(-)([1-9]\d{0,5})?)? *", re.ASCII)
_READINGS = {
    "text": Reading.BYTES,
    "number": Reading.LEADING_NUMBER,
    "float": Reading.NUMBER,
    **DATE_READINGS,
}


def open_lines(
    inputs: Sequence[Input], output: str | None, workspace: Workspace, options: FormatOptions
) -> TextFormat:
    reader = TextReader(workspace.memory, options.get("encoding"))
    for text in map(reader.open, inputs[:1]):
        refuse_wide_text(text)
        if text.head(3) == codecs.BOM_UTF8:
            logging.getLogger("sortcore").warning(
                f"{text.name} starts with a byte order mark, which is sorted as part of its first "
                "line. Give --encoding utf-8-sig to keep it on top."
            )
    written = text_output(output, options, reader)
    return TextFormat(
        _rows(options), reader, written, ".txt", is_unique=bool(options.get("unique"))
    )


def _rows(options: FormatOptions) -> TextRows:
    reverse, separator = bool(options.get("reverse")), parse_separator(options)
    terms = parse_by(options.get("by"), reverse)
    if terms:
        return TextRows(Syntax(separator), [_rule(term, options) for term in terms])
    if options.get("numeric"):
        return TextRows(Syntax(), [_rule(Term("1", descending=reverse), options)])
    return TextRows(Syntax(), descending=reverse)


def _rule(term: Term, options: FormatOptions) -> Rule:
    match = _FIELDS.fullmatch(term.column)
    if not match or int(match[3] or match[1]) < int(match[1]):
        raise SortError(
            f"{term.column!r} is not a field of a line. Write --by like 2, 2:number:desc, 2-4 or "
            "2- (to the end). For named columns, give --format csv or tsv."
        )
    first = int(match[1]) - 1
    last = int(match[3] or 0) - 1 if match[2] else first
    reading = _READINGS[term.type or ("number" if options.get("numeric") else "text")]
    point = decimal_mark(options)
    if point and reading == Reading.LEADING_NUMBER:
        reading = Reading.NUMBER
    rule = Rule(first, last, reading, term.descending, term.nulls_first, name=term.column)
    return rule._replace(point=point, grouped=True) if point else rule
