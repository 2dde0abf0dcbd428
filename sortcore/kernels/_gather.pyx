"""Copies values into a new order."""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from sortcore.keys._machine cimport prefetch, readable, writable
from sortcore.keys._values cimport BATCH, Located, Values

cdef enum:
    LINE = 64
    LINES_AHEAD = 64  # About as many misses as a core can wait for at once.
    PREFETCHED_BYTES = 8 * LINE  # Of each value. The processor's own prefetcher follows the rest.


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
