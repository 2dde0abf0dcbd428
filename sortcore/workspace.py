"""What one operation may use on one node, and the threads and scratch space that it holds."""

import os
from dataclasses import dataclass
from typing import Self

from sortcore.allocation import available_memory, thread_count
from sortcore.errors import SortError
from sortcore.sizes import format_size, parse_size
from sortcore.storage.inputs import Locations, names_of
from sortcore.storage.scratch import Scratch
from sortcore.storage.space import check_space
from sortcore.storage.writers import BLOCK_BYTES
from sortcore.timeline import Timeline
from sortcore.workers import Workers

MIN_MEMORY = 4_000_000
IO_THREADS = 4  # They wait for storage, so they do not count toward the limit on threads.
_BASE_MEMORY = 80_000_000  # The interpreter, its libraries and the first threads.
FIRST_THREADS = 4  # Their buffers are part of the constant that comes on top of the limit.
_MIN_BLOCK_BYTES = 16 << 10
_MEMORY_PER_THREAD = 16_000_000


@dataclass(frozen=True)
class Limits:
    """The user's choices. What is left open comes from the allocation of the node that runs."""

    memory: int | None = None
    threads: int | None = None
    scratch: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls, memory: int | str | None, threads: int | None, scratch: Locations | None
    ) -> Self:
        n_bytes = None if memory is None else parse_size(memory)
        if n_bytes is not None and n_bytes < MIN_MEMORY:
            raise SortError(
                f"A memory limit of {format_size(n_bytes)} is too small. "
                f"Give --memory {format_size(MIN_MEMORY).replace(' ', '')} or more."
            )
        thread_count(threads)
        return cls(n_bytes, threads, tuple(map(os.path.realpath, names_of(scratch or ()))))


class Workspace:
    """Use it in a `with` block: no thread or scratch file outlives that."""

    def __init__(
        self,
        limits: Limits = Limits(),
        timeline: Timeline | None = None,
        default_scratch: str | None = None,
    ) -> None:
        self.limits = limits
        self.memory = limits.memory or default_memory()
        # Each thread has buffers of its own, so a small limit cannot feed many.
        affordable = max(FIRST_THREADS, self.memory // _MEMORY_PER_THREAD)
        self.workers = Workers(min(thread_count(limits.threads), affordable))
        self.block_bytes = block_bytes(self.memory, self.workers.threads)
        self.io = Workers(max(IO_THREADS, self.workers.threads // 4))
        self._has_reserved = False
        self.timeline = timeline or Timeline()
        self.scratch = Scratch(
            limits.scratch or [default_scratch or os.environ.get("TMPDIR") or "/tmp"]
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reserve(self, n_bytes: int, thread_bytes: int = 0) -> None:
        """Set memory aside, once. Threads past the second get at most a quarter of the rest."""
        if self._has_reserved:
            return
        self._has_reserved = True
        self.memory -= n_bytes
        if thread_bytes:
            self.workers.close()
            self.workers = Workers(min(self.workers.threads, 2 + self.memory // 4 // thread_bytes))
            self.memory -= max(0, self.workers.threads - 2) * thread_bytes

    def check_space(self, scratch_bytes: int, output_folder: str | None, output_bytes: int) -> None:
        folders = self.scratch.folders if scratch_bytes else self.limits.scratch
        check_space(folders, scratch_bytes, output_folder, output_bytes)

    def close(self) -> None:
        self.io.close()  # First, because a computing task may be waiting for a read.
        self.workers.close()
        self.scratch.close()


def blocks_in_flight(threads: int) -> int:
    """How many blocks wait between the stages of a pass."""
    return 2 * threads + 8


def block_bytes(memory: int, threads: int, *, of_records: bool = False) -> int:
    """What one task reads or writes: a multiple of 16 KiB, such that all in flight take a fifth."""
    affordable = max(memory // 5 // blocks_in_flight(threads), _MIN_BLOCK_BYTES)
    # Records take so little work that many threads would queue for Python between blocks.
    scale = min(max(threads // 16, 1), 4) if of_records else 1
    return min(1 << affordable.bit_length() - 1, scale * BLOCK_BYTES)


def default_memory() -> int:
    """Three quarters of the allocation, and no more than leaves room for the process itself."""
    available = available_memory()
    return max(MIN_MEMORY, min(available * 3 // 4, available - _BASE_MEMORY))
