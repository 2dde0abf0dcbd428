"""Large buffers. Touching fresh memory is costly, so they use huge pages and are reused."""

import mmap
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
