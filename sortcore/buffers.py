"""Large buffers. Touching fresh memory is costly, so they use huge pages and are reused."""

import mmap
import weakref
from collections import deque
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

PAGE = 4096  # Direct I/O needs addresses, offsets and lengths that are multiples of this.
HUGE_PAGE = 2 << 20


def round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def allocate(n_bytes: int) -> Bytes:
    """Return page-aligned memory that goes back to the system with its last reference."""
    alignment = HUGE_PAGE if n_bytes >= HUGE_PAGE else PAGE
    memory = mmap.mmap(-1, n_bytes + alignment, flags=mmap.MAP_PRIVATE)
    buffer = np.frombuffer(memory, np.uint8)
    start = -buffer.ctypes.data % alignment
    if alignment == HUGE_PAGE:
        with suppress(AttributeError, OSError):  # Linux only, and not in every kernel.
            # Whole pages only: a huge page under the ragged end would be mostly waste.
            memory.madvise(mmap.MADV_HUGEPAGE, start, n_bytes - n_bytes % HUGE_PAGE)
    return buffer[start : start + n_bytes]


class BufferPool:
    """Lends buffers of similar sizes. Each comes back by itself when its last view is dropped."""

    def __init__(self) -> None:
        self._free: deque[Bytes] = deque()

    def take(self, n_bytes: int) -> Bytes:
        """Return `n_bytes` of page-aligned memory with arbitrary content."""
        memory = self._reuse(n_bytes)
        if memory is None:
            # The margin lets a slightly larger request reuse it, and is free until touched.
            memory = allocate(n_bytes + n_bytes // 4 + PAGE)
        loan = np.frombuffer(memory.data, np.uint8)
        weakref.finalize(loan, self._free.append, memory).atexit = False
        return loan[:n_bytes]

    def _reuse(self, n_bytes: int) -> Bytes | None:
        # Misfits are dropped, so the pool never holds much more than its borrowers needed at once.
        with suppress(IndexError):
            while True:
                memory = self._free.pop()
                if n_bytes <= len(memory) <= 2 * n_bytes + HUGE_PAGE // 8:
                    return memory
        return None
