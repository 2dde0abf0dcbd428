"""Reads Parquet files a row group at a time, and a large group a few pages at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import pyarrow as pa
import pyarrow.parquet as pq

from sortcore.errors import SortError
from sortcore.formats.arrow.dictionaries import decoded
from sortcore.formats.arrow.source import Group, explaining
from sortcore.formats.file_reader import FileReader
from sortcore.rows import Size
from sortcore.sampling import sample_positions
from sortcore.storage.files import File, Input

_PROBE_BYTES = 1 << 18
_PROBE_ROWS = 1024
_GROUPS_PER_PROBE = 16
_MAX_PROBES = 4
_READ_BYTES = (1 << 16, 4 << 20)  # The least and most that one column reads at once.


class ParquetInput:
    """A copy on another node reads the footer again, which is cheaper than to send it."""

    def __init__(self, given: Input) -> None:
        if not isinstance(given, File):
            raise SortError(f"{given.name}: Parquet cannot be read from a pipe. Name the file.")
        self.name = given.name
        self._file = given

    def __reduce__(self) -> tuple[type, tuple[File]]:
        return ParquetInput, (self._file,)

    @cached_property
    def metadata(self) -> pq.FileMetaData:
        with explaining(self.name, "Parquet"):
            return pq.read_metadata(FileReader(self._file))

    @cached_property
    def schema(self) -> pa.Schema:
        with explaining(self.name, "Parquet"):
            return self._open(0).schema_arrow

    @cached_property
    def leaves(self) -> list[range]:
        return leaf_ranges(self.schema)

    @cached_property
    def first_rows(self) -> pa.RecordBatch | None:
        return self._probe(self.filled_groups[0]) if self.filled_groups else None

    @cached_property
    def filled_groups(self) -> list[int]:
        numbers = range(self.metadata.num_row_groups)
        return [number for number in numbers if self.metadata.row_group(number).num_rows]

    def groups(self, like: "ParquetInput") -> list[Group]:
        """The footer understates what dictionaries hold, so rows are taken to be as in `like`."""
        groups: list[Group] = []
        for number in self.filled_groups:
            stored = self.metadata.row_group(number)
            n_bytes = max(stored.total_byte_size, round(stored.num_rows * like.row_bytes))
            groups.append(_RowGroup(self.name, Size(stored.num_rows, n_bytes), self, number))
        return groups

    @cached_property
    def row_bytes(self) -> float:
        """The mean size of a decoded row, in a few places."""
        numbers = self.filled_groups[1:]
        n_more = min(len(numbers) // _GROUPS_PER_PROBE, _MAX_PROBES)
        chosen = sample_positions(len(numbers), n_more).tolist() if n_more else []
        probes = [self.first_rows, *(self._probe(numbers[place]) for place in chosen)]
        size = Size.of([decoded(probe) for probe in probes if probe is not None])
        return size.n_bytes / max(1, size.n_rows)

    def batches(
        self, number: int, n_rows: int, columns: list[int] | None, read_bytes: int
    ) -> Iterator[pa.RecordBatch]:
        chosen = range(len(self.schema)) if columns is None else columns
        leaves = [leaf for column in chosen for leaf in self.leaves[column]]
        with explaining(self.name, "Parquet"):
            reader = self._open(read_bytes).reader
            yield from reader.iter_batches(n_rows, [number], leaves, use_threads=False)

    def _probe(self, number: int) -> pa.RecordBatch:
        stored = self.metadata.row_group(number)
        n_rows = stored.num_rows * _PROBE_BYTES // max(1, stored.total_byte_size)
        return next(self.batches(number, max(1, min(n_rows, _PROBE_ROWS)), None, _READ_BYTES[0]))

    @cached_property
    def _int96_unit(self) -> str:
        """96-bit times have nanoseconds and any year, but Arrow's have only one or the other."""
        leaves = map(self.metadata.schema.column, range(self.metadata.num_columns))
        places = [place for place, leaf in enumerate(leaves) if leaf.physical_type == "INT96"]
        keys = self.metadata.metadata or ()
        if not places or any(b"spark" in key for key in keys):  # Spark has only microseconds.
            return "us"
        groups = range(self.metadata.num_row_groups)
        micros, nanos = (
            self._open(_READ_BYTES[0], unit).reader.iter_batches(1 << 16, groups, places)
            for unit in ("us", "ns")
        )
        needs_nanos = b"ARROW:schema" in keys
        for coarse, fine in zip(micros, nanos, strict=True):
            try:
                needs_nanos |= not coarse.cast(fine.schema).equals(fine)
            except pa.ArrowInvalid:  # A year lies beyond the range of nanoseconds.
                return "us"
        return "ns" if needs_nanos else "us"

    def _open(self, read_bytes: int, unit: str | None = None) -> pq.ParquetFile:
        return pq.ParquetFile(
            FileReader(self._file),
            metadata=self.metadata,
            buffer_size=read_bytes,
            pre_buffer=False,
            coerce_int96_timestamp_unit=unit or self._int96_unit,
            page_checksum_verification=True,
        )


@dataclass(frozen=True)
class _RowGroup(Group):
    size: Size
    parquet: ParquetInput
    number: int

    def batches(self, cost: int, columns: list[int] | None = None) -> Iterator[pa.RecordBatch]:
        n_batches = -(-self.size.n_rows // self.size.rows_within(cost))
        least, most = _READ_BYTES
        read_bytes = max(least, min(2 * cost // self.parquet.metadata.num_columns, most))
        n_rows = -(-self.size.n_rows // n_batches)
        return self.parquet.batches(self.number, n_rows, columns, read_bytes)

    def column_sets(self, count: int) -> list[list[int]]:
        stored = self.parquet.metadata.row_group(self.number)
        weights = [
            sum(
                stored.column(leaf).total_uncompressed_size + 2 * stored.num_rows for leaf in leaves
            )
            for leaves in self.parquet.leaves
        ]
        sets: list[list[int]] = [[] for _ in range(min(count, len(weights)))]
        loads = [0] * len(sets)
        for column in sorted(range(len(weights)), key=weights.__getitem__, reverse=True):
            lightest = loads.index(min(loads))
            sets[lightest].append(column)
            loads[lightest] += weights[column]
        return [sorted(columns) for columns in sets]


def leaf_ranges(schema: pa.Schema) -> list[range]:
    """Return the numbers of the stored columns that make up each field."""
    firsts = accumulate((_count_leaves(field.type) for field in schema), initial=0)
    return [range(first, stop) for first, stop in pairwise(firsts)]


def _count_leaves(data_type: pa.DataType) -> int:
    if isinstance(data_type, pa.BaseExtensionType):
        return _count_leaves(data_type.storage_type)
    children = (data_type.field(place).type for place in range(data_type.num_fields))
    return sum(map(_count_leaves, children)) or 1
