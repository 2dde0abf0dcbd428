"""Copies rows of text into a new order, in two steps so that the target can be chosen by size."""

cimport cython
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from sortcore.keys._machine cimport prefetch, readable, writable
from sortcore.keys._values cimport BATCH, Located, Values

import numpy as np

cdef enum:
    ROWS_AHEAD = 24
    LINE = 64


@cython.final
@cython.auto_pickle(False)
cdef class RowCopier:
    """The rows at `order`, each with the byte that follows it: its terminator."""

    cdef readonly object offsets  # Where each row starts in the new order, and the total.
    cdef object owners
    cdef const int64_t* starts
    cdef const uint8_t** sources

    def __cinit__(self, Values rows not None, order):
        cdef int64_t i, start = 0, total = 0, n = len(order)
        cdef const int64_t* numbers = <const int64_t*>readable(order, 8, n)
        if n and order.view(np.uint64).max() >= <uint64_t>rows.n_rows:
            raise IndexError(f"The order names a row that is not among the {rows.n_rows} rows.")
        self.offsets, addresses = np.empty(n + 1, np.int64), np.empty(n, np.uintp)
        self.owners = rows, addresses
        cdef int64_t* starts = <int64_t*>writable(self.offsets, 8, n + 1)
        cdef const uint8_t** sources = <const uint8_t**>writable(addresses, sizeof(void*), n)
        cdef Located found
        with nogil:
            while start < n:
                rows.locate(numbers + start, min(n - start, BATCH), False, &found)
                for i in range(min(n - start, BATCH)):
                    starts[start + i], sources[start + i] = total, found.addresses[i]
                    total += found.lengths[i] + 1
                start += BATCH
            starts[n] = total
        self.starts, self.sources = starts, sources

    def copy(self, int64_t start, int64_t stop, out):
        """Join the rows start..stop-1 of the new order in `out`."""
        if not 0 <= start <= stop < len(self.offsets):
            raise IndexError(f"The rows {start} to {stop} were not located.")
        cdef const int64_t* starts = self.starts
        cdef const uint8_t** sources = self.sources
        cdef uint8_t* target = <uint8_t*>writable(out, 1, starts[stop] - starts[start])
        cdef int64_t i, ahead, length
        with nogil:
            for i in range(start, stop):
                ahead = min(i + ROWS_AHEAD, stop - 1)
                length = starts[ahead + 1] - starts[ahead] - 1
                prefetch(sources[ahead], 0)
                prefetch(sources[ahead], min(length, LINE))
                prefetch(sources[ahead], min(length, 2 * LINE))
                length = starts[i + 1] - starts[i]
                memcpy(target, sources[i], length)
                target += length
