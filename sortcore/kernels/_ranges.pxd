from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from sortcore.keys._encoder cimport Batch, Depth, Encoder, Layout


cdef struct Node:
    # Decides among the splitters start..stop-1 by their words at `depth`.
    uint64_t low
    uint32_t first_cell
    uint32_t last_cell  # Counted from the first.
    Depth depth
    int32_t shift
    int32_t start
    int32_t stop
    bint is_deeper  # Than its parent.


cdef struct Fork:
    uint64_t pivot
    int32_t targets[4]  # For words below, at and above the pivot: a range, or ~ a node's number.


cdef class RangeTable:
    cdef Layout layout
    cdef Node* nodes
    cdef uint32_t* cells
    cdef Fork* forks
    cdef int64_t n_nodes, n_cells, n_forks

    cdef Depth classify_batch(self, Encoder encoder, Batch* batch, int32_t* ranges) noexcept nogil
