"""CSV and TSV files, ordered by columns."""

import logging
from collections.abc import Sequence
from functools import cache

from sortcore.errors import SortError
from sortcore.formats.by import matching, parse_by, resolve_by
from sortcore.formats.options import FormatOptions
from sortcore.formats.text.column_types import choose_rule, decimal_mark, describe
from sortcore.formats.text.format import (
    TextFormat,
    TextReader,
    parse_separator,
    refuse_wide_text,
    text_output,
)
from sortcore.formats.text.header import SEPARATORS, Header, read_header
from sortcore.formats.text.rows import TextRows
from sortcore.formats.text.syntax import Rule, Syntax, Text
from sortcore.storage.files import Input
from sortcore.workspace import Workspace

_log = logging.getLogger("sortcore")


def open_csv(
    name: str,
    inputs: Sequence[Input],
    output: str | None,
    workspace: Workspace,
    options: FormatOptions,
) -> TextFormat:
    reader = TextReader(workspace.memory, options.get("encoding"))
    written = text_output(output, options, reader)
    header = find_header(name, inputs, reader, options)
    rules = _rules(inputs, reader, header, options) if header.names else []
    rows = TextRows(header.syntax, rules)
    return TextFormat(rows, reader, written, f".{name}", header, bool(options.get("unique")))


def find_header(
    name: str, inputs: Sequence[Input], reader: TextReader, options: FormatOptions
) -> Header:
    """Return the header of the first input that is not blank, or one without columns."""
    usual, stated = b"," if name == "csv" else b"\t", parse_separator(options)
    title_lines = options.get("title_lines")
    if (title_lines or 0) < 0:
        raise SortError(f"--title-lines cannot be {title_lines}. Give 0 or more.")

    def names_keys(cells: list[str]) -> bool:
        terms = parse_by(options.get("by"), False, lambda column: bool(matching(cells, column)))
        named = [term.column for term in terms if not term.column.strip().isdecimal()]
        return bool(named) and all(matching(cells, column) for column in named)

    for text in map(reader.open, inputs):
        refuse_wide_text(text)
        if b"\0" in text.head(2) or text.head(4) in (b"PAR1", b"\xd0\xcf\x11\xe0"):
            raise SortError(
                f"{text.name}: this is not {name.upper()} in UTF-8. "
                "Check --format, or give --encoding, such as utf-16-le."
            )
        header = read_header(
            text,
            (stated,) if stated else (usual, *SEPARATORS),
            has_quotes=not options.get("no_quotes"),
            has_names=not options.get("no_header"),
            title_lines=title_lines,
            names_keys=names_keys,
        )
        if not header:
            continue
        if header.syntax.separator != (stated or usual) and len(header.names) > 1:
            _log.info(
                f"{text.name}: the separator is {(header.syntax.separator or b'').decode()!r}."
            )
        if header.n_title_lines and title_lines is None:
            _log.info(f"{text.name}: the header is on line {header.n_title_lines + 1}.")
        return header
    return Header(Syntax(stated or usual, n_columns=2), (), b"", "the first input")


def _rules(
    inputs: Sequence[Input], reader: TextReader, header: Header, options: FormatOptions
) -> list[Rule]:
    @cache
    def head(n_bytes: int) -> list[Text]:
        texts = []
        for text in map(reader.open, inputs):
            start = header.body(text).start
            data = text.head(start + n_bytes)[start:]
            n_bytes -= len(data)
            if n_bytes and data and not data.endswith(header.syntax.terminator):
                data += header.syntax.terminator
            texts.append(Text.of(data, header.syntax, text.name))
            if not n_bytes:
                break
        return texts

    try:
        terms = resolve_by(
            options.get("by"), bool(options.get("reverse")), header.names, header.name
        )
    except SortError as error:
        raise SortError(f"{error} {_header_advice(header)}") from None
    rules, point = [], decimal_mark(options)
    for place, term in terms:
        if options.get("numeric"):
            term = term._replace(type=term.type or "number")
        rule = choose_rule(place, term, term.column, header.syntax, head, point)
        if not term.type:
            _log.info(f"Column {header.names[place]} is read as {describe(rule)}.")
        rules.append(rule)
    return rules


def _header_advice(header: Header) -> str:
    if any("\ufffd" in name for name in header.names):
        return "The header is not in UTF-8: give --encoding, such as cp1252."
    return "If that is not the header, give --separator or --title-lines."
