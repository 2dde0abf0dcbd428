"""Parquet and Arrow IPC as formats."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from sortcore.errors import SortError
from sortcore.formats.arrow import allow_for_allocator
from sortcore.formats.arrow.dictionaries import plain_schema
from sortcore.formats.arrow.ipc import IpcInput, IpcOutput
from sortcore.formats.arrow.parquet_reader import ParquetInput
from sortcore.formats.arrow.parquet_writer import ParquetOutput, parquet_settings
from sortcore.formats.arrow.rows import ArrowRows
from sortcore.formats.arrow.source import TableSource
from sortcore.formats.by import resolve_by
from sortcore.formats.names import compression_of, format_of
from sortcore.formats.options import FormatOptions
from sortcore.formats.unique import first_of_each_key
from sortcore.keys.arrow import Column
from sortcore.rows import Format, Selection
from sortcore.storage.files import Input
from sortcore.storage.writers import Writer
from sortcore.workspace import Workspace

TableOutput = ParquetOutput | IpcOutput

# With less, batches and row groups get so small that threads mostly wait for the interpreter.
_MEMORY_PER_THREAD = 96_000_000


class TableReader:
    """Opens inputs that must all have the schema of the first, and reads each footer once."""

    def __init__(self, format_name: str, inputs: Sequence[Input], threads: int) -> None:
        if not inputs:
            raise SortError(f"There are no {format_name} files to read. Check the folder.")
        self._kind = ParquetInput if format_name == "parquet" else IpcInput
        self._threads = threads
        self._opened: dict[Input, Any] = {}
        filled = (each for each in map(self._open, inputs) if each.has_rows)
        self.first = next(filled, None) or self._open(inputs[0])  # The model for the output.
        self.stored_schema: pa.Schema = self.first.schema
        self.schema = plain_schema(self.stored_schema)  # As the sources' batches have it.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": {}}

    def source(self, inputs: Sequence[Input], rows: ArrowRows) -> TableSource:
        # A reducer that returned nothing leaves a part with no columns.
        opened = [each for each in map(self._open, inputs) if len(each.schema)]
        for each in opened:
            if not each.schema.equals(self.stored_schema):
                raise SortError(
                    f"{each.name}: its schema differs from that of {self.first.name}: "
                    f"{_difference(each.schema, self.stored_schema)}. Give them the same columns."
                )
        groups = [group for each in opened for group in each.groups(self.first)]
        return TableSource(inputs[0].name if inputs else "nothing", groups, rows, self._threads)

    def _open(self, given: Input) -> Any:
        if given not in self._opened:
            self._opened[given] = self._kind(given)
        return self._opened[given]


class TableFormat(Format[pa.RecordBatch]):
    rows: ArrowRows

    def __init__(
        self,
        rows: ArrowRows,
        output: TableOutput,
        reader: TableReader | None = None,
        is_unique: bool = False,
    ) -> None:
        self.rows = rows
        self.suffix = output.suffix
        self._output = output
        self._reader = reader
        self._is_unique = is_unique

    def source(self, inputs: Sequence[Input]) -> TableSource:
        assert self._reader is not None, "This format only writes."
        return self._reader.source(inputs, self.rows)

    def write(
        self, selections: Iterator[Selection[pa.RecordBatch]], writer: Writer, workspace: Workspace
    ) -> None:
        if self._is_unique:
            selections = first_of_each_key(self.rows, selections, workspace)
        self._output.write(self.rows, selections, writer, workspace)


def open_table(
    name: str,
    inputs: Sequence[Input],
    output: str | None,
    workspace: Workspace,
    options: FormatOptions,
) -> TableFormat:
    if compression_of(output or ""):
        raise SortError(f"{output}: {name} is compressed within the file. Use --compression.")
    workers = workspace.workers
    workers.threads = min(workers.threads, max(2, workspace.memory // _MEMORY_PER_THREAD))
    allow_for_allocator(workspace)
    reader = TableReader(name, inputs, workspace.workers.threads)
    first, schema = reader.first, reader.stored_schema
    terms = resolve_by(options.get("by"), bool(options.get("reverse")), schema.names, first.name)
    for place, term in terms:
        _check_type(schema.field(place), term.type)
    rows = ArrowRows(
        reader.schema, [Column(place, term.descending, term.nulls_first) for place, term in terms]
    )
    compression = options.get("compression")
    dictionaries = first.dictionaries()
    written: TableOutput
    named = format_of(output or "")
    if named == "parquet" or (named != "arrow" and name == "parquet"):
        like = first if name == "parquet" else None
        written = ParquetOutput(
            schema, parquet_settings(schema, rows.columns, compression, like), dictionaries
        )
    else:
        is_stream = (output or "").endswith(".arrows") if named == "arrow" else first.is_stream
        written = IpcOutput(schema, compression, is_stream, dictionaries)
    return TableFormat(rows, written, reader, bool(options.get("unique")))


def new_table(name: str, rows: ArrowRows, compression: str | None = None) -> TableFormat:
    """Return a format that writes `rows` as "parquet" or "arrow", and promises no order."""
    if name == "parquet":
        settings = parquet_settings(rows.schema, [], compression, None)
        return TableFormat(rows, ParquetOutput(rows.schema, settings))
    return TableFormat(rows, IpcOutput(rows.schema, compression))


def _check_type(field: pa.Field, stated: str | None) -> None:
    """A stated type must be the column's own, since it changes nothing."""
    (held,) = plain_schema(pa.schema([field])).types
    types = pa.types
    is_number = types.is_integer(held) or types.is_floating(held) or types.is_decimal(held)
    own = ("number", "float") if is_number else ("date",) if types.is_temporal(held) else ("text",)
    if stated not in (None, *own):
        raise SortError(
            f"Column {field.name!r} holds {field.type}, and is sorted as that. Leave out :{stated}."
        )


def _difference(schema: pa.Schema, expected: pa.Schema) -> str:
    def shown(field: pa.Field) -> str:
        return f"{field.name!r} of {field.type}{'' if field.nullable else ', not null'}"

    for place, (field, other) in enumerate(zip(schema, expected, strict=False), 1):
        if not field.equals(other):
            return f"column {place} is {shown(field)} here, and {shown(other)} there"
    return f"it has {len(schema)} columns, not {len(expected)}"
