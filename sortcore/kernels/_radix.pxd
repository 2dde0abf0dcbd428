from libc.stdint cimport int64_t, uint32_t, uint64_t

# For every module that cimports this. Their loops are so short that the branch takes a tenth.
cdef extern from *:
    """
    #ifndef __clang__
    #pragma GCC optimize("unroll-loops")
    #endif
    """

cdef enum:
    INSERTION_LIMIT = 4
    RANKING_LIMIT = 64

ctypedef fused Number:
    uint32_t
    uint64_t

cdef struct Span:
    int64_t start
    int64_t stop

cdef void radix_sort(Number* numbers, Number* spare, int64_t n, int sorted_bits) noexcept nogil
cdef void rank(const Number* numbers, int64_t n, Number* ranks) noexcept nogil
cdef bint find_unsorted_run(
    const Number* numbers, int64_t n, Number low, int shift, Span* run
) noexcept nogil
