"""A table from 64-bit hashes to their places, which is built once and asked by many threads."""

from libc.stdint cimport int64_t, uint64_t

from sortcore.keys._machine cimport bit_length, prefetch, readable, writable

import numpy as np

from sortcore.buffers import allocate

cdef enum:
    AHEAD = 32


cdef struct Slot:
    uint64_t value
    int64_t place_after  # 0 if the slot is free.


def build(hashes):
    """Return the table, or None if a hash occurs twice."""
    cdef int64_t i, n = len(hashes)
    cdef int bits = bit_length(2 * n + 1)
    cdef uint64_t at, mask = (<uint64_t>1 << bits) - 1
    table = allocate((mask + 1) * sizeof(Slot))  # Fresh pages are zero.
    cdef Slot* slots = <Slot*>writable(table, 1, len(table))
    cdef const uint64_t* values = <const uint64_t*>readable(hashes, 8, n)
    cdef bint has_repeat = False
    with nogil:
        for i in range(n):
            prefetch(slots + (values[min(i + AHEAD, n - 1)] & mask), 0)
            at = values[i] & mask
            while slots[at].place_after:  # Over half of the slots stay free.
                has_repeat |= slots[at].value == values[i]
                at = (at + 1) & mask
            slots[at] = Slot(values[i], i + 1)
    return None if has_repeat else table


def find(table, hashes):
    """Return the place of each hash among those that `table` was built from, or -1."""
    cdef int64_t i, n = len(hashes)
    cdef uint64_t at, mask = len(table) // sizeof(Slot) - 1
    cdef const Slot* slots = <const Slot*>readable(table, 1, max(len(table), sizeof(Slot)))
    cdef const uint64_t* values = <const uint64_t*>readable(hashes, 8, n)
    result = np.empty(n, np.int64)
    cdef int64_t* places = <int64_t*>writable(result, 8, n)
    with nogil:
        for i in range(n):
            prefetch(slots + (values[min(i + AHEAD, n - 1)] & mask), 0)
            at = values[i] & mask
            while (slots[at].value != values[i]) & (slots[at].place_after != 0):
                at = (at + 1) & mask
            places[i] = slots[at].place_after - 1
    return result
