from libc.stdint cimport int32_t, int64_t, uint64_t

from sortcore.keys._encoder cimport Batch, Depth, Encoder, Layout


cdef struct Node:
    # Decides among the splitters start..stop-1 by their words at `depth`.
    Depth depth
    int64_t base  # Its tree is pivots[base + 1:], a heap whose 2^levels leaves are the words.
    int32_t levels
    int32_t start
    int32_t stop


cdef class RangeTable:
    cdef Layout layout
    cdef Node* nodes
    cdef uint64_t* pivots
    # Two for each leaf, for the words below it and equal to it: a range, or ~ a node's number.
    cdef int32_t* targets
    cdef int64_t n_nodes, n_pivots, n_targets

    cdef Depth classify_batch(self, Encoder encoder, Batch* batch, int32_t* ranges) noexcept nogil
