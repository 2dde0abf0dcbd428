from libc.stdint cimport int64_t, uint32_t, uint64_t

ctypedef fused Number:
    uint32_t
    uint64_t

cdef void radix_sort(Number* numbers, Number* spare, int64_t n, int sorted_bits) noexcept nogil
