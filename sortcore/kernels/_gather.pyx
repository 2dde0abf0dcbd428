"""Copies values into a new order."""

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from sortcore.keys._machine cimport checked_rows, prefetch, wide, writable
from sortcore.keys._values cimport BATCH, Located, Values

import numpy as np

cdef enum:
    LINE = 64
    LINES_AHEAD = 128  # About as many misses as a core can wait for at once.
    PREFETCHED_BYTES = 16 * LINE  # Of each value. The processor's own prefetcher follows the rest.
    TEXTS_AHEAD = 48
    TEXT_STEP = 32  # Where it is safe, text is copied in whole steps, with no call.


def gather_fixed(Values values not None, order, out):
    """Copy the fixed-size values at the rows `order` into the uint8 array `out`."""
    cdef int64_t n = len(order), width = values.width
    cdef const int64_t* rows = checked_rows(order, n, values.n_rows)
    cdef uint8_t* target = <uint8_t*>writable(out, 1, n * width)
    cdef const uint8_t* sources[2 * BATCH]
    cdef Located found
    cdef int64_t start = 0
    cdef int count = 0, n_next
    with nogil:
        while start < n:  # Locating one batch ahead lets the prefetching run on without a gap.
            n_next = min(n - start - count, BATCH)
            if n_next:
                values.locate(rows + start + count, n_next, False, &found)
                memcpy(sources + count, found.addresses, n_next * sizeof(void*))
            copy_fixed(sources, count, count + n_next, width, target + start * width)
            memcpy(sources, found.addresses, n_next * sizeof(void*))
            start, count = start + count, n_next


def gather_text(Values values not None, order, allocate):
    """Return the int64 offsets and the joined bytes of the varying-length values at `order`.

    The bytes lie at the start of a buffer from `allocate(n_bytes)`.
    """
    cdef int64_t n = len(order)
    cdef const int64_t* rows = checked_rows(order, n, values.n_rows)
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
    cdef const int64_t* rows = checked_rows(order, n, values.n_rows)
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


cdef wide copy_text(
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


cdef wide copy_fixed(
    const uint8_t** sources, int n, int n_known, int64_t width, uint8_t* target
) noexcept nogil:
    """Copy the first `n` of `n_known` values, and prefetch some of the others."""
    # With constant lengths, each copy is a few moves instead of a call.
    if width > 2 * LINE:
        copy_long(sources, n, n_known, width, target)
    elif width > 96:
        copy_short(sources, n, n_known, width, 96, 32, target)
    elif width > 64:
        copy_short(sources, n, n_known, width, 64, 32, target)
    elif width > 32:
        copy_short(sources, n, n_known, width, 32, 32, target)
    elif width > 16:
        copy_short(sources, n, n_known, width, 16, 16, target)
    elif width > 8:
        copy_short(sources, n, n_known, width, 8, 8, target)
    elif width == 8:
        copy_short(sources, n, n_known, 8, 8, 0, target)
    elif width >= 4:
        copy_short(sources, n, n_known, width, 4, 4, target)
    elif width >= 2:
        copy_short(sources, n, n_known, width, 2, 2, target)
    elif width == 1:
        copy_short(sources, n, n_known, 1, 1, 0, target)


cdef inline void copy_short(
    const uint8_t** sources, int n, int n_known, int64_t width, int head, int tail, uint8_t* target
) noexcept nogil:
    """Copy each value's first `head` bytes and its last `tail` bytes, which may overlap."""
    cdef int64_t i, ahead = LINES_AHEAD // 2 if head >= 32 else LINES_AHEAD
    cdef const uint8_t* source
    for i in range(n):
        if i + ahead < n_known:
            source = sources[i + ahead]
            prefetch(source, 0)
            if head >= LINE:
                prefetch(source, LINE)
            if tail:
                prefetch(source, width - 1)
        source = sources[i]
        memcpy(target, source, head)
        memcpy(target + width - tail, source + width - tail, tail)
        target += width


cdef void copy_long(
    const uint8_t** sources, int n, int n_known, int64_t width, uint8_t* target
) noexcept nogil:
    cdef int64_t i, line, reach = min(width, PREFETCHED_BYTES)
    cdef int64_t ahead = LINES_AHEAD // (1 + reach // LINE)
    for i in range(n):
        if i + ahead < n_known:
            for line in range((reach + 2 * LINE - 2) // LINE):
                prefetch(sources[i + ahead], min(line * LINE, reach - 1))
        memcpy(target + i * width, sources[i], width)
