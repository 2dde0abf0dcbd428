"""Table files as a source of rows. They are entered at row groups, and decoded in parallel."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa

from sortcore.errors import SortError
from sortcore.formats.arrow.dictionaries import decoded
from sortcore.formats.arrow.pieces import joined, rows_at
from sortcore.formats.arrow.rows import ArrowRows
from sortcore.rows import Result, Size, Source, Split
from sortcore.sampling import sample_positions
from sortcore.timeline import Timeline
from sortcore.workers import Workers
from sortcore.workspace import Workspace

MEMORY_SHARE = 0.25  # For row groups: first those being read, then those being written.
_SAMPLE_COST = 1 << 20


@dataclass(frozen=True)
class Group(ABC):
    """Rows that can be read only from their start. It must be picklable if it has a size."""

    name: str  # Of the file.
    size: Size | None  # An estimate, once decoded.

    @abstractmethod
    def batches(self, cost: int, columns: list[int] | None = None) -> Iterator[pa.RecordBatch]:
        """Yield some columns, or all. Where batches are cut does not depend on `columns`."""

    def column_sets(self, count: int) -> list[list[int]] | None:
        """Divide the columns into up to `count` sets that are worth decoding side by side."""
        return None

    def sample(self, count: int, columns: list[int]) -> list[pa.RecordBatch]:
        assert self.size is not None
        positions = sample_positions(self.size.n_rows, count)
        return list(rows_at(self.batches(_SAMPLE_COST, columns), positions))


@contextmanager
def explaining(name: str, kind: str) -> Iterator[None]:
    """Turn pyarrow's complaints about a file into a message that names it."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise SortError(
            f"{name}: cannot be read as {kind} ({cause}). Check --format, or get the file again."
        ) from error


class TableSource(Source[pa.RecordBatch]):
    """A group cannot be entered in the middle, so `splits` itself reads."""

    rows: ArrowRows
    memory_share = MEMORY_SHARE

    def __init__(self, name: str, groups: Sequence[Group], rows: ArrowRows, threads: int) -> None:
        self.name = name
        self.rows = rows
        self._groups = groups
        self._threads = threads
        self._sizes = [group.size for group in groups if group.size]
        n_rows, n_bytes = (sum(size[part] for size in self._sizes) for part in (0, 1))
        is_sized = len(self._sizes) == len(groups)
        self.size = Size(n_rows, n_bytes, is_exact=False) if is_sized else None

    def splits(self, cost: int) -> Iterator[Split[pa.RecordBatch]]:
        for group in self._groups:
            yield from (Split.already_read(batch, decoded) for batch in group.batches(cost))

    def shards(self, cost: int, split_cost: int) -> Iterator[Source[pa.RecordBatch]]:
        for groups in self._runs_of_groups(cost):
            yield TableSource(self.name, groups, self.rows, self._threads)

    def stream(
        self, cost: int, step: Callable[[pa.RecordBatch], Result], workspace: Workspace
    ) -> Iterator[Result]:
        yield from self._stream(cost, step, workspace)
        pa.default_memory_pool().release_unused()  # What follows needs blocks of other sizes.

    def _stream(
        self, cost: int, step: Callable[[pa.RecordBatch], Result], workspace: Workspace
    ) -> Iterator[Result]:
        """Threads take whole groups if these are many and small, or else share the columns."""
        workers, timeline = workspace.workers, workspace.timeline
        largest = max((size.cost for size in self._sizes), default=0)
        are_small = largest * (workers.threads + 2) <= workspace.memory * MEMORY_SHARE
        if self.size and are_small and len(self._groups) >= 2 * workers.threads:

            def through(groups: list[Group]) -> list[Result]:
                batches = chain.from_iterable(group.batches(cost) for group in groups)
                timed = _timed(batches, timeline)
                return [step(batch) for batch in _at_least(cost // 4, timed, self.rows)]

            return chain.from_iterable(workers.stream(through, self._runs_of_groups(cost)))
        batches = (each for group in self._groups for each in _shared(group, cost, workspace))
        return workers.stream(step, _at_least(cost // 4, batches, self.rows))

    def sample(self, n_places: int, rows_per_place: int) -> pa.RecordBatch:
        firsts = np.cumsum([0, *(size.n_rows for size in self._sizes)])
        # A place costs the decoding of its group's keys, so its rows are spread over that group.
        counts = np.diff(np.searchsorted(sample_positions(int(firsts[-1]), n_places), firsts))
        chosen = [pair for pair in zip(self._groups, counts.tolist(), strict=True) if pair[1]]

        def draw(pair: tuple[Group, int]) -> list[pa.RecordBatch]:
            group, n_own_places = pair
            drawn = group.sample(n_own_places * rows_per_place, self.rows.key_positions)
            # The few rows that stay would keep the allocator from reusing the space around them.
            pa.default_memory_pool().release_unused()
            return drawn

        with Workers(self._threads) as workers:
            samples = workers.run(draw, chosen)
        return joined(self.rows.key_rows(), map(decoded, chain.from_iterable(samples)))

    def _runs_of_groups(self, cost: int) -> Iterator[list[Group]]:
        run: list[Group] = []
        run_cost = 0
        for group, size in zip(self._groups, self._sizes, strict=True):
            if run and run_cost + size.cost > cost:
                yield run
                run, run_cost = [], 0
            run.append(group)
            run_cost += size.cost
        if run:
            yield run


def _shared(group: Group, cost: int, workspace: Workspace) -> Iterator[pa.RecordBatch]:
    """Yield a group's batches, each set of columns decoded by another thread and a batch ahead."""
    workers, timeline = workspace.workers, workspace.timeline
    sets = group.column_sets(workers.threads)
    if not sets:
        yield from _timed(group.batches(cost), timeline)
        return
    readers = [partial(_next_batch, group.batches(cost, columns), timeline) for columns in sets]
    places = np.argsort(np.concatenate(sets)).tolist()
    pending = [workers.submit(read) for read in readers]
    while parts := [part for future in pending if (part := future.result()) is not None]:
        pending = [workers.submit(read) for read in readers]
        fields = [field for part in parts for field in part.schema]
        arrays = [array for part in parts for array in part.columns]
        yield pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields)).select(places)


def _next_batch(batches: Iterator[pa.RecordBatch], timeline: Timeline) -> pa.RecordBatch | None:
    with timeline.task("decode") as task:
        batch = next(batches, None)
        if batch is not None:
            batch = decoded(batch)
            task.bytes = batch.nbytes
    return batch


def _at_least(
    n_bytes: int, batches: Iterator[pa.RecordBatch], rows: ArrowRows
) -> Iterator[pa.RecordBatch]:
    """Join small batches, since each costs every later step some time."""
    held: list[pa.RecordBatch] = []
    held_bytes = 0
    for batch in chain(batches, [None]):
        if batch is not None and len(batch):
            held.append(pa.RecordBatch.from_arrays(batch.columns, schema=rows.schema))
            held_bytes += batch.nbytes
        if held and (batch is None or held_bytes >= n_bytes):
            yield held[0] if len(held) == 1 else pa.concat_batches(held)
            held, held_bytes = [], 0


def _timed(batches: Iterator[pa.RecordBatch], timeline: Timeline) -> Iterator[pa.RecordBatch]:
    while (batch := _next_batch(batches, timeline)) is not None:
        yield batch
