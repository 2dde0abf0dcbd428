"""What every kernel needs from the processor and from NumPy arrays."""

from cpython.buffer cimport (
    PyBUF_C_CONTIGUOUS,
    PyBUF_WRITABLE,
    PyBuffer_Release,
    PyObject_GetBuffer,
)
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t


cdef extern from "machine.h" nogil:
    # As the return type, in place of `void`, this asks for a version for each vector unit.
    ctypedef void wide "WIDE void"

    uint64_t descend(uint64_t place, const uint64_t* pivot, uint64_t word)
    uint16_t load16(const void* address)
    uint32_t load32(const void* address)
    uint64_t load64(const void* address)
    int bit_length(uint64_t value)
    void prefetch(const void* address, int64_t distance)
    uint64_t swap_bytes "__builtin_bswap64"(uint64_t value)


cdef inline void prefetch_key(const void* address, int64_t distance) noexcept nogil:
    """Fetch 12 bytes. One row in a few straddles two lines, and would stall all those after it."""
    prefetch(address, distance)
    prefetch(address, distance + 11)


cdef inline uint64_t load_bytes(const uint8_t* address, int64_t n_bytes) noexcept nogil:
    """Read a little-endian number of 0 to 8 bytes, and not a byte more."""
    if n_bytes == 8:
        return load64(address)
    if n_bytes >= 4:
        return load32(address) | <uint64_t>load32(address + n_bytes - 4) << 8 * (n_bytes - 4)
    if n_bytes >= 2:
        return load16(address) | <uint64_t>load16(address + n_bytes - 2) << 8 * (n_bytes - 2)
    return address[0] if n_bytes else 0


cdef inline void* items_of(array, int64_t item_size, int64_t count, int flags) except? NULL:
    # Typed memoryviews would do this too, but triple the time that a module takes to compile.
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | flags)
    cdef void* items = view.buf
    cdef bint fits = view.itemsize == item_size and view.len >= item_size * count
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError(f"Expected an array of {count} items of {item_size} bytes.")
    return items


cdef inline const void* readable(array, int64_t item_size, int64_t count) except? NULL:
    """Return the address of a contiguous array, having checked that it holds `count` items."""
    return items_of(array, item_size, count, 0)


cdef inline void* writable(array, int64_t item_size, int64_t count) except? NULL:
    return items_of(array, item_size, count, PyBUF_WRITABLE)


cdef inline const int64_t* checked_rows(array, int64_t count, int64_t n_rows) except? NULL:
    """Return the address of `count` row numbers, having checked that each is below `n_rows`."""
    cdef const int64_t* rows = <const int64_t*>readable(array, 8, count)
    cdef uint64_t signs = 0
    cdef int64_t i
    with nogil:
        for i in range(count):
            signs |= <uint64_t>rows[i] | (<uint64_t>n_rows - 1 - <uint64_t>rows[i])
    if signs >> 63:
        raise IndexError(f"A row is not among the {n_rows} rows.")
    return rows
