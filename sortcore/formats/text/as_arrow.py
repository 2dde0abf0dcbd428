"""Text as Arrow batches, for work that needs more of a row than its key."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sortcore.buffers import Bytes
from sortcore.errors import SortError
from sortcore.formats.arrow.rows import ArrowRows
from sortcore.formats.text._cells import join_cells, split_cells
from sortcore.formats.text._scan import encode_values, key_room
from sortcore.formats.text.format import TextReader
from sortcore.formats.text.header import Header
from sortcore.formats.text.output import TextOutput, block_of
from sortcore.formats.text.rows import TextRows, joined_rows
from sortcore.formats.text.source import Parser, TextSource
from sortcore.formats.text.syntax import Rule, Syntax, Text, malformed
from sortcore.kernels.arrow import take_rows
from sortcore.rows import Format, Selection
from sortcore.storage.files import Input
from sortcore.storage.writers import Writer
from sortcore.workspace import Workspace


class ArrowText(Format[pa.RecordBatch], Parser[pa.RecordBatch]):
    """CSV with every cell as text; or, without a header, lines as one binary column.

    An empty cell is an empty string, and a null is written as an empty cell.
    """

    rows: ArrowRows

    def __init__(
        self,
        rows: ArrowRows,
        reader: TextReader,
        header: Header | None = None,
        output: TextOutput = TextOutput(),  # noqa: B008 (frozen)
        extension: str = "",
    ) -> None:
        self.rows = rows
        self.syntax = header.syntax if header else Syntax()
        self.suffix = extension + output.suffix
        self._reader = reader
        self._header = header
        self._output = output

    def source(self, inputs: Sequence[Input]) -> TextSource[pa.RecordBatch]:
        return self._reader.source(inputs, self, self._header)

    def parse(self, text: Text) -> pa.RecordBatch:
        offsets, heaps, (fault, start, n_cells) = split_cells(self.syntax, text.data, text.n_lines)
        if fault:
            raise malformed(text.place(start, self.syntax), self.syntax, fault, n_cells)
        columns = [
            _array(field.type, cuts, heap)
            for field, cuts, heap in zip(self.rows.schema, offsets, heaps, strict=False)
        ]
        return pa.RecordBatch.from_arrays(columns, schema=self.rows.schema)

    def parse_sample(self, text: Text) -> pa.RecordBatch:
        sound = TextRows(self.syntax).parse_sample(text)
        return self.parse(Text.of(joined_rows(Selection.all_of(sound)), self.syntax))

    def key_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        return batch.select(self.rows.key_positions)

    def write(
        self, selections: Iterator[Selection[pa.RecordBatch]], writer: Writer, workspace: Workspace
    ) -> None:
        texts = workspace.workers.stream(partial(self._text, workspace), selections)
        top = self._header.top if self._header else b""
        self._output.write(top, map(block_of, texts), writer, workspace)

    def _text(self, workspace: Workspace, selection: Selection[pa.RecordBatch]) -> Bytes:
        with workspace.timeline.task("encode", len(selection.order)):
            return rows_as_text(self.rows.take(selection), self.syntax)


def header_for(names: Sequence[str], syntax: Syntax) -> Header:
    """Return the header of a new table. Only the separator and the ending of `syntax` count."""
    syntax = Syntax(syntax.separator, syntax.ending, True, len(names))
    encoded = [np.frombuffer(name.encode(), np.uint8) for name in names]
    cells = [_array(pa.binary(), np.array([0, len(name)], np.int32), name) for name in encoded]
    top = rows_as_text(pa.RecordBatch.from_arrays(cells, list(names)), syntax).tobytes()
    return Header(syntax, tuple(names), top, "the output")


def rows_as_text(batch: pa.RecordBatch, syntax: Syntax) -> Bytes:
    columns = [_text_buffers(_as_text(batch, place)) for place in range(batch.num_columns)]
    text_bytes = sum(int(offsets[-1] - offsets[0]) for offsets, _ in columns)
    out = np.empty(2 * text_bytes + 4 * len(batch) * len(columns), np.uint8)
    return out[: join_cells(syntax, columns, len(batch), out)]


def encode_keys(array: pa.Array, rule: Rule) -> pa.Array:
    """Return binary values that order as the text in `array` does when `rule` reads it."""
    offsets, data = _text_buffers(array)
    key_offsets = np.empty_like(offsets)
    keys = np.empty(key_room(1, int(offsets[-1] - offsets[0]), len(array)), np.uint8)
    n_fitting = encode_values(rule, offsets, data, key_offsets, keys)
    if n_fitting < len(array):
        value = data[offsets[n_fitting] : offsets[n_fitting + 1]].tobytes().decode(errors="replace")
        kind = "number" if "NUMBER" in rule.reading.name else "date"
        raise SortError(f"{value[:60]!r} in column {rule.name} is not a {kind}. Use it as text.")
    return _array(pa.binary(), key_offsets, keys[: key_offsets[-1]].copy())


def _as_text(batch: pa.RecordBatch, place: int) -> pa.Array:
    array = batch.column(place)
    if array.type not in (pa.string(), pa.binary()):
        is_binary = array.type in (pa.large_binary(), pa.binary_view())
        try:
            array = array.cast(pa.binary() if is_binary else pa.string())
        except pa.ArrowException as error:
            raise SortError(
                f"Column {batch.schema.names[place]!r} holds {array.type}, which cannot be written "
                "as text. Write Parquet instead."
            ) from error
    if not array.null_count:
        return array
    # A null may have bytes under it. A gather leaves it none.
    return take_rows([pa.record_batch([array], [""])], np.arange(len(array))).column(0)


def _text_buffers(array: pa.Array) -> tuple[NDArray[np.int32], Bytes]:
    if not len(array):
        return np.zeros(1, np.int32), np.empty(0, np.uint8)
    _, offsets, data = array.buffers()
    return (
        np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset),
        np.frombuffer(data or b"", np.uint8),
    )


def _array(data_type: pa.DataType, offsets: NDArray[np.int32], data: Bytes) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(data_type, len(offsets) - 1, buffers)
