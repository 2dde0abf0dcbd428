"""What lines, CSV and TSV share as formats."""

import codecs
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sortcore.errors import SortError
from sortcore.formats import text_guard
from sortcore.formats.names import compression_of
from sortcore.formats.options import FormatOptions
from sortcore.formats.text.bodies import body_of
from sortcore.formats.text.cutting import row_limit
from sortcore.formats.text.header import Header
from sortcore.formats.text.inputs import TextInput
from sortcore.formats.text.output import TextOutput
from sortcore.formats.text.rows import TextBatch, TextRows, row_blocks
from sortcore.formats.text.source import Parser, TextSource
from sortcore.formats.unique import first_of_each_key
from sortcore.rows import Batch, Format, Selection
from sortcore.storage.files import Input, Stream
from sortcore.storage.writers import BLOCK_BYTES, Writer
from sortcore.workspace import Workspace

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "\\0": "\0"}
_BLOCKS_IN_MEMORY = 64


class TextReader:
    """Opens inputs as text. It remembers the pipes, whose first bytes can be read only once."""

    def __init__(self, memory: int, encoding: str | None = None) -> None:
        try:
            "".encode(encoding or "utf-8")
        except LookupError:
            raise SortError(f"{encoding!r} is not an encoding. Try utf-16 or cp1252.") from None
        self.encoding = (
            None if not encoding or codecs.lookup(encoding).name == "utf-8" else encoding
        )
        self.max_row_bytes = row_limit(memory)
        self._pipes: dict[Input, TextInput] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pipes": {}}

    def open(self, given: Input) -> TextInput:
        text = self._pipes.get(given) or TextInput(given, self.encoding)
        if isinstance(given, Stream):
            self._pipes[given] = text
        return text

    def source(
        self, inputs: Sequence[Input], parser: Parser[Batch], header: Header | None = None
    ) -> TextSource[Batch]:
        texts = map(self.open, inputs)
        bodies = [header.body(text) if header else body_of(text) for text in texts]
        return TextSource(bodies, parser, self.max_row_bytes)


class TextFormat(Format[TextBatch]):
    rows: TextRows

    def __init__(
        self,
        rows: TextRows,
        reader: TextReader,
        output: TextOutput,
        extension: str,
        header: Header | None = None,
        is_unique: bool = False,
    ) -> None:
        self.rows = rows
        self.suffix = extension + output.suffix
        self._reader = reader
        self._output = output
        self._header = header
        self._is_unique = is_unique

    def source(self, inputs: Sequence[Input]) -> TextSource[TextBatch]:
        return self._reader.source(inputs, self.rows, self._header)

    def write(
        self, selections: Iterator[Selection[TextBatch]], writer: Writer, workspace: Workspace
    ) -> None:
        if self._is_unique:
            selections = first_of_each_key(self.rows, selections, workspace)
        block_bytes = min(BLOCK_BYTES, workspace.memory // _BLOCKS_IN_MEMORY)
        located = workspace.workers.stream(lambda rows: row_blocks(rows, block_bytes), selections)
        top = self._header.top if self._header else b""
        self._output.write(
            top, (block for blocks in located for block in blocks), writer, workspace
        )


def text_output(name: str | None, options: FormatOptions, reader: TextReader) -> TextOutput:
    compression = options.get("compression") or compression_of(name or "")
    aliases = {"none": None, "bzip2": "bz2", "gz": "gzip", "zst": "zstd"}
    return TextOutput(aliases.get(compression or "none", compression), reader.encoding)


def parse_separator(options: FormatOptions) -> bytes | None:
    if (given := options.get("separator")) is None:
        return None
    separator = os.fsencode(_SEPARATOR_NAMES.get(given.lower(), given))
    if len(separator) != 1 or separator in b"\r\n":
        raise SortError(f"{given!r} cannot be a separator. Give one ASCII character, or `tab`.")
    return separator


def refuse_wide_text(text: TextInput) -> None:
    """Cutting UTF-16 at the byte of a line feed would garble it."""
    head = text.head(text_guard.HEAD_BYTES)
    is_marked = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_marked and text_guard.is_text(np.frombuffer(head, np.uint8)):
        raise SortError(f"{text.name}: this text is in UTF-16. Give --encoding utf-16.")
