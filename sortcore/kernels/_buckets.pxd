from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

from sortcore.kernels._ranges cimport RangeTable
from sortcore.kernels._refine cimport Refiner
from sortcore.keys._encoder cimport Batch, Depth, Encoder


cdef struct Range:
    # The keys between two splitters. They agree before `depth`, and have words from `low` there.
    Depth depth
    uint64_t low
    uint64_t filler_mask  # All ones if the word after that one fills up the tag.
    uint32_t lead  # The high bits that are zero in every word - low.
    uint32_t scale  # Spreads the top of a tag over the range's buckets.
    Depth resume  # Where rows with equal tags may differ.
    bint is_one_key


cdef class Buckets:
    cdef readonly int64_t n_buckets
    cdef readonly Encoder encoder
    cdef readonly int row_bits
    cdef RangeTable table
    cdef Range* ranges
    cdef int64_t n_ranges
    cdef uint32_t per_range
    cdef Depth filler_depth

    cdef void tag(self, Batch* batch, uint64_t* tags, uint16_t* buckets) noexcept nogil
    cdef void sort(
        self, int64_t bucket, uint64_t* tags, int64_t n, Refiner refiner
    ) noexcept nogil
