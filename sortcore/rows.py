"""What the shuffle needs to know about a kind of row, and about where rows come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from threading import Lock
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from sortcore.buffers import BufferPool, Bytes
from sortcore.kernels import BYTES_PER_ROW
from sortcore.keys import Keys
from sortcore.storage.files import File, Input
from sortcore.storage.writers import Writer
from sortcore.workspace import Workspace

Indices = NDArray[np.int64]
Result = TypeVar("Result")


class RowBatch(Protocol):
    """Rows in memory: an array of records, or an Arrow record batch."""

    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> Self: ...
    @property
    def nbytes(self) -> int: ...


Batch = TypeVar("Batch", bound=RowBatch)


class Size(NamedTuple):
    n_rows: int
    n_bytes: int  # In memory.
    is_exact: bool = True

    @classmethod
    def of(cls, batches: Sequence[RowBatch]) -> Self:
        return cls(sum(map(len, batches)), sum(batch.nbytes for batch in batches))

    @property
    def cost(self) -> int:
        """The memory that it takes to hold these rows and sort them."""
        return self.n_bytes + self.n_rows * BYTES_PER_ROW

    def rows_within(self, cost: int) -> int:
        """Return how many rows of the mean size cost this much, and at least one."""
        return max(1, cost * self.n_rows // max(1, self.cost))


class Batches(list[Batch]):
    """Batches that many selections share, with room for an index over them that is built once."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        super().__init__(batches)
        self.lookup: Any = None
        self.lock = Lock()


class Selection(NamedTuple, Generic[Batch]):
    """Rows in a chosen order, not yet gathered. Rows are numbered through the batches."""

    batches: Sequence[Batch]
    order: Indices

    @classmethod
    def all_of(cls, batch: Batch) -> "Selection[Batch]":
        return cls([batch], np.arange(len(batch), dtype=np.int64))

    def slice(self, start: int, stop: int | None = None) -> "Selection[Batch]":
        return Selection(self.batches, self.order[start:stop])

    def indexed(self, build: Callable[[Sequence[Batch]], Result]) -> Result:
        """Return `build(self.batches)`, kept for the other selections from the same batches."""
        if not isinstance(self.batches, Batches):
            return build(self.batches)
        with self.batches.lock:
            if self.batches.lookup is None:
                self.batches.lookup = build(self.batches)
        lookup: Result = self.batches.lookup
        return lookup


def counted(
    selections: Iterator[Selection[Batch]], n_rows_read: Callable[[], int]
) -> Iterator[Selection[Batch]]:
    """Pass the rows on, then check that every row that was read is accounted for."""
    n_rows = 0
    for selection in selections:
        n_rows += len(selection.order)
        yield selection
    if n_rows != n_rows_read():
        raise RuntimeError(f"{n_rows_read():,} rows were read, but {n_rows:,} came out sorted.")


class Rows(ABC, Generic[Batch]):
    """A kind of row, with the keys that order it. Methods may be called from several threads."""

    widest_bytes = 0  # The size of a row, where it is fixed.

    @abstractmethod
    def keys(self, batches: Sequence[Batch]) -> Keys: ...

    @abstractmethod
    def take(self, selection: Selection[Batch]) -> Batch: ...

    @abstractmethod
    def pack(
        self, selection: Selection[Batch], cuts: Indices, pool: BufferPool
    ) -> tuple[Bytes, Indices]:
        """Turn rows `cuts[i]:cuts[i + 1]` into a piece of bytes, and return the pieces' offsets."""

    @abstractmethod
    def unpack(self, file: File, n_rows: int) -> "Source[Batch]":
        """Return the rows of packed pieces that were joined in `file`."""

    def key_rows(self) -> "Rows[Batch]":
        """The kind of row that samples and splitters are, which may hold the keys alone."""
        return self


def _unchanged(batch: Batch) -> Batch:
    return batch


class Split(NamedTuple, Generic[Batch]):
    """One batch of a source, in two steps: `read` waits for storage, and `decode` computes."""

    read: Callable[[BufferPool], Any]
    decode: Callable[[Any], Batch] = _unchanged

    @staticmethod
    def already_read(raw: Any, decode: Callable[[Any], Any] = _unchanged) -> "Split[Any]":
        return Split(lambda _: raw, decode)


class Loaded(NamedTuple, Generic[Batch]):
    """A whole source in memory. If rows are still arriving, `wait(start, stop)` awaits some."""

    batches: Sequence[Batch]
    wait: Callable[[int, int], None] | None = None
    sample: Keys | None = None


class Supply(ABC, Generic[Batch]):
    """An ordered list of rows, as the shuffle takes it. Without a `size`, it can be taken once."""

    name: str
    rows: Rows[Batch]
    size: Size | None
    is_in_scratch = False
    memory_share = 0.0  # Of the limit, kept for its own work and for the reduce step.

    @property
    def read_phase(self) -> str:
        return "reload" if self.is_in_scratch else "read"

    @property
    def can_sample(self) -> bool:
        return self.size is not None

    @property
    def output_bytes(self) -> int:
        """The space that the sorted rows will surely need in a file."""
        return self.size.n_rows * self.rows.widest_bytes if self.size else 0

    @abstractmethod
    def stream(
        self, cost: int, step: Callable[[Batch], Result], workspace: Workspace
    ) -> Iterator[Result]:
        """Yield `step(batch)` for each batch in order, computed in parallel and read ahead."""

    @abstractmethod
    def shards(self, cost: int, split_cost: int) -> Iterator["Supply[Batch]"]:
        """Yield consecutive stretches of about `cost`, each for one task on any node to stream."""

    def sample(self, n_places: int, rows_per_place: int) -> Batch:
        """Return `key_rows` from across all rows, chosen by the input and the arguments alone."""
        raise TypeError(f"{self.name} cannot be sampled. Ask `can_sample` first.")

    def batches(self, cost: int, workspace: Workspace) -> Iterator[Batch]:
        return self.stream(cost, _unchanged, workspace)

    def start_loading(
        self, cost: int, pool: BufferPool, workspace: Workspace
    ) -> Callable[[], Loaded[Batch]]:
        """Return the call that gives all the rows. They may be read before it is made."""
        return lambda: Loaded(list(self.batches(cost, workspace)))


class Source(Supply[Batch]):
    """Rows that are stored, and so can be read a split at a time.

    With a `size`, its splits can be pickled and read anywhere, in any order. Without one it is a
    stream: `splits` itself reads, and can be called once.
    """

    @abstractmethod
    def splits(self, cost: int) -> Iterator[Split[Batch]]:
        """Yield the rows in order, in batches whose `Size.cost` is at most about `cost`."""

    def stream(
        self, cost: int, step: Callable[[Batch], Result], workspace: Workspace
    ) -> Iterator[Result]:
        pool = BufferPool()
        reads = workspace.io.stream(
            lambda split: self.read(split, pool, workspace), self.splits(cost), ahead=3
        )
        return workspace.workers.stream(lambda decode: step(decode()), reads)

    def shards(self, cost: int, split_cost: int) -> Iterator["Source[Batch]"]:
        splits = self.splits(split_cost)
        while some := list(islice(splits, max(1, cost // split_cost))):
            yield _Shard(self.name, self.rows, some)

    def read(
        self, split: Split[Batch], pool: BufferPool, workspace: Workspace
    ) -> Callable[[], Batch]:
        """Read a split, and return the call that decodes it."""
        with workspace.timeline.task(self.read_phase) as task:
            raw = split.read(pool)
            task.bytes = getattr(raw, "nbytes", 0)
        return partial(split.decode, raw)


class _Shard(Source[Batch]):
    size = None

    def __init__(self, name: str, rows: Rows[Batch], splits: list[Split[Batch]]) -> None:
        self.name = name
        self.rows = rows
        self._splits = splits

    def splits(self, cost: int) -> Iterator[Split[Batch]]:
        return iter(self._splits)


class Writing(ABC, Generic[Batch]):
    """How rows are written to the user's files."""

    rows: Rows[Batch]
    suffix = ""  # Of the names of parts.

    @abstractmethod
    def write(
        self, selections: Iterator[Selection[Batch]], writer: Writer, workspace: Workspace
    ) -> None:
        """Write one whole file. Gather each selection soon: it keeps a whole range in memory."""


class Format(Writing[Batch]):
    """How rows are stored in the user's files, which can be read too."""

    @abstractmethod
    def source(self, inputs: Sequence[Input]) -> Source[Batch]: ...
