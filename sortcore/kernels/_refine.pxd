from libc.stdint cimport int64_t, uint32_t, uint64_t

from sortcore.keys._encoder cimport Depth, Encoder


cdef struct Run:
    # Rows that are in input order, and whose keys agree before `depth`.
    uint32_t start
    uint32_t stop
    Depth depth


cdef class Refiner:
    cdef readonly int64_t capacity
    cdef Encoder encoder
    cdef uint64_t* tags
    cdef uint64_t* spare
    cdef uint64_t* words
    cdef Run* runs
    cdef int64_t n_runs

    cdef void refine(self, int64_t* rows) noexcept nogil


cdef inline void add_run(Refiner refiner, int64_t start, int64_t stop, Depth depth) noexcept nogil:
    """Runs hold at least two rows and never overlap, so capacity / 2 of them is the most."""
    refiner.runs[refiner.n_runs] = Run(start, stop, depth)
    refiner.n_runs += 1
