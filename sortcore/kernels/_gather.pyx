"""Copies values into a new order."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from sortcore.keys._machine cimport prefetch, readable, writable
from sortcore.keys._values cimport BATCH, Located, Values

import numpy as np

cdef enum:
    LINE = 64
    LINES_AHEAD = 64  # About as many misses as a core can wait for at once.
    PREFETCHED_BYTES = 8 * LINE  # Of each value. The processor's own prefetcher follows the rest.
    TEXTS_AHEAD = 24
    TEXT_STEP = 32  # Where it is safe, text is copied in whole steps, with no call.


def gather_fixed(Values values not None, order, out):
    """Copy the fixed-size values at the rows `order` into the uint8 array `out`."""
    cdef int64_t n = len(order), width = values.width
    cdef const int64_t* rows = checked_rows(order, values.n_rows)
    cdef uint8_t* target = <uint8_t*>writable(out, 1, n * width)
    cdef Located found
    cdef int64_t start = 0
    cdef int count
    with nogil:
        while start < n:
            count = min(n - start, BATCH)
            values.locate(rows + start, count, False, &found)
            copy_fixed(found.addresses, count, width, target + start * width)
            start += BATCH


def gather_text(Values values not None, order, allocate):
    """Return the int64 offsets and the joined bytes of the varying-length values at `order`.

    The bytes lie at the start of a buffer from `allocate(n_bytes)`.
    """
    cdef int64_t n = len(order)
    cdef const int64_t* rows = checked_rows(order, values.n_rows)
    offsets = np.empty(n + 1, np.int64)
    addresses, margins = np.empty(n, np.uintp), np.empty(n, bool)
    cdef int64_t* starts = <int64_t*>writable(offsets, 8, n + 1)
    cdef const uint8_t** sources = <const uint8_t**>writable(addresses, sizeof(void*), n)
    cdef uint8_t* has_margin = <uint8_t*>writable(margins, 1, n)
    cdef Located found
    cdef int64_t i, start = 0, total = 0
    with nogil:
        while start < n:
            values.locate(rows + start, min(n - start, BATCH), False, &found)
            for i in range(min(n - start, BATCH)):
                starts[start + i], sources[start + i] = total, found.addresses[i]
                has_margin[start + i] = found.room[i] - found.lengths[i] >= TEXT_STEP
                total += 0 if values.has_nulls and found.nulls[i] else found.lengths[i]
            start += BATCH
        starts[n] = total
    joined = allocate(total + TEXT_STEP)
    cdef uint8_t* target = <uint8_t*>writable(joined, 1, total + TEXT_STEP)
    with nogil:
        copy_text(sources, has_margin, starts, n, target)
    return offsets, joined


def gather_validity(Values values not None, order):
    """Return whether each of the values at the rows `order` is other than null."""
    cdef int64_t i, start = 0, n = len(order)
    cdef const int64_t* rows = checked_rows(order, values.n_rows)
    validity = np.ones(n, bool)
    cdef uint8_t* is_valid = <uint8_t*>writable(validity, 1, n)
    cdef Located found
    with nogil:
        while values.has_nulls and start < n:
            values.locate(rows + start, min(n - start, BATCH), False, &found)
            for i in range(min(n - start, BATCH)):
                is_valid[start + i] = not found.nulls[i]
            start += BATCH
    return validity


cdef const int64_t* checked_rows(order, int64_t n_rows) except? NULL:
    cdef int64_t i, n = len(order)
    cdef const int64_t* rows = <const int64_t*>readable(order, 8, n)
    cdef uint64_t signs = 0
    with nogil:
        for i in range(n):
            signs |= <uint64_t>rows[i] | (<uint64_t>n_rows - 1 - <uint64_t>rows[i])
    if signs >> 63:
        raise IndexError(f"The order names a row that is not among the {n_rows} rows.")
    return rows


cdef void copy_text(
    const uint8_t** sources, const uint8_t* has_margin, const int64_t* starts, int64_t n,
    uint8_t* target,
) noexcept nogil:
    """What a step writes past a value's end, the next value overwrites."""
    cdef int64_t i, ahead, length, done
    for i in range(n):
        ahead = min(i + TEXTS_AHEAD, n - 1)
        length = starts[ahead + 1] - starts[ahead]
        prefetch(sources[ahead], 0)
        prefetch(sources[ahead], min(length, LINE))
        prefetch(sources[ahead], min(max(length, TEXT_STEP - 1), 2 * LINE))
        length = starts[i + 1] - starts[i]
        if has_margin[i] and length <= 4 * LINE:
            memcpy(target + starts[i], sources[i], TEXT_STEP)
            done = TEXT_STEP
            while done < length:
                memcpy(target + starts[i] + done, sources[i] + done, TEXT_STEP)
                done += TEXT_STEP
        elif length:
            memcpy(target + starts[i], sources[i], length)


cdef void copy_fixed(const uint8_t** sources, int n, int64_t width, uint8_t* target) noexcept nogil:
    # With a constant step, each copy is a few moves instead of a call.
    if width > 4 * LINE:
        copy_in_steps(sources, n, width, 0, target)
    elif width >= 32:
        copy_in_steps(sources, n, width, 32, target)
    elif width >= 16:
        copy_in_steps(sources, n, width, 16, target)
    elif width == 8:
        copy_in_steps(sources, n, 8, 8, target)
    elif width > 8:
        copy_in_steps(sources, n, width, 8, target)
    elif width >= 4:
        copy_in_steps(sources, n, width, 4, target)
    elif width >= 2:
        copy_in_steps(sources, n, width, 2, target)
    elif width == 1:
        copy_in_steps(sources, n, 1, 1, target)


cdef inline void copy_in_steps(
    const uint8_t** sources, int n, int64_t width, int64_t step, uint8_t* target
) noexcept nogil:
    """Copy `step` bytes at a time, the last step overlapping; or with no step, all at once."""
    cdef int64_t done, reach = min(width, PREFETCHED_BYTES)
    cdef int i, ahead = LINES_AHEAD // (1 + reach // LINE)
    cdef const uint8_t* source
    for i in range(min(ahead, n)):
        prefetch_bytes(sources[i], reach)
    for i in range(n):
        if i + ahead < n:
            prefetch_bytes(sources[i + ahead], reach)
        source = sources[i]
        if step:
            done = 0
            while done < width - step:
                memcpy(target + done, source + done, step)
                done += step
            memcpy(target + width - step, source + width - step, step)
        else:
            memcpy(target, source, width)
        target += width


cdef inline void prefetch_bytes(const uint8_t* source, int64_t n_bytes) noexcept nogil:
    cdef int64_t offset = 0
    while offset < n_bytes - 1:
        prefetch(source, offset)
        offset += LINE
    prefetch(source, n_bytes - 1)
