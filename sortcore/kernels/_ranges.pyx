"""Finds the range between splitters that a key falls in, and groups rows by range.

The splitters form a trie of words. Each node is a binary search without branches, so its cost does
not depend on how the keys are spread. A word equal to a splitter's leads on to the next node.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.stdint cimport UINT64_MAX, uint32_t

from sortcore.keys._encoder cimport END, next_depth
from sortcore.keys._machine cimport bit_length, descend, readable, wide, writable
from sortcore.keys._values cimport BATCH, Coming, prefetch_next

import numpy as np

cdef enum:
    LANES = 8  # Searches that advance together, to hide each one's wait for its next pivot.


@cython.final
@cython.auto_pickle(False)
cdef class RangeTable:
    """The trie for the splitters at `rows` of `splitters`, which are in order of key."""

    def __cinit__(self, Encoder splitters not None, rows):
        cdef int32_t n = len(rows)
        cdef const int64_t* numbers = <const int64_t*>readable(rows, 8, n)
        buffer = np.empty(n, np.uint64)
        cdef uint64_t* words = <uint64_t*>writable(buffer, 8, n)
        cdef Node node
        cdef int64_t number = 0
        self.layout = splitters.layout
        add_node(self, 0, n, 0)
        while number < self.n_nodes:  # A node adds its children to the end.
            node = self.nodes[number]
            splitters.encode(
                node.depth, numbers + node.start, node.stop - node.start, False, words + node.start
            )
            fill_node(self, &node, words)
            self.nodes[number] = node
            number += 1

    def __dealloc__(self):
        PyMem_Free(self.nodes)
        PyMem_Free(self.pivots)
        PyMem_Free(self.targets)

    def classify(self, Encoder encoder not None, int64_t start, int64_t stop):
        """Return the range of each of the encoder's rows start..stop-1, as uint32."""
        encoder.check_span(start, stop)
        if encoder.layout.n_words != self.layout.n_words:
            raise ValueError("The keys and the splitters are encoded differently.")
        result = np.empty(stop - start, np.uint32)
        cdef int32_t* ranges = <int32_t*>writable(result, 4, stop - start)
        cdef Batch batch
        with nogil:
            while start < stop:
                encoder.count_from(&batch, start, stop)
                self.classify_batch(encoder, &batch, ranges)
                start += batch.n
                ranges += batch.n
        return result

    cdef Depth classify_batch(self, Encoder encoder, Batch* batch, int32_t* ranges) noexcept nogil:
        """Store each row's range, and leave in the batch the last word that was read of it.

        Return the depth of those words, or END if they differ: then `batch.depths` has them.
        """
        cdef const Node* node = self.nodes
        cdef int32_t in_any, in_all
        cdef int i, n = batch.n
        while True:  # The whole batch goes down together for as long as it can.
            encoder.encode(node.depth, batch.rows, n, batch.consecutive, batch.words)
            search(
                self.pivots + node.base, self.targets + node.base, node.levels, batch.words, n,
                ranges, batch.coming,
            )
            in_any, in_all = 0, -1
            for i in range(n):
                in_any |= ranges[i]
                in_all &= ranges[i]
            if in_any >= 0:
                return node.depth
            if in_any != in_all:
                for i in range(n):
                    batch.depths[i] = node.depth
                follow_each(self, encoder, batch, ranges)
                return END
            node = &self.nodes[~in_any]


cdef wide search(
    const uint64_t* pivots, const int32_t* targets, int levels, const uint64_t* words, int n,
    int32_t* found, Coming coming,
) noexcept nogil:
    """Store each word's target in one node."""
    cdef uint64_t places[LANES]
    cdef uint64_t place
    cdef int64_t lane, i = 0
    while i + LANES <= n:
        for lane in range(LANES):
            places[lane] = 1
            prefetch_next(&coming)
        for _ in range(levels):
            for lane in range(LANES):
                places[lane] = descend(places[lane], pivots + places[lane], words[i + lane])
        for lane in range(LANES):
            found[i + lane] = target_at(pivots, targets, levels, places[lane], words[i + lane])
        i += LANES
    for i in range(i, n):
        place = 1
        for _ in range(levels):
            place = descend(place, pivots + place, words[i])
        found[i] = target_at(pivots, targets, levels, place, words[i])


cdef inline int32_t target_at(
    const uint64_t* pivots, const int32_t* targets, int levels, uint64_t leaf, uint64_t word
) noexcept nogil:
    return targets[2 * (leaf - (<uint64_t>1 << levels)) + (word == pivots[leaf])]


cdef void follow_each(
    RangeTable table, Encoder encoder, Batch* batch, int32_t* ranges
) noexcept nogil:
    """Take the rows whose target is a node down to their ranges, each by its own way."""
    cdef Batch rest
    cdef int picks[BATCH]
    cdef const uint64_t* trees[BATCH]
    cdef uint64_t places[BATCH]
    cdef uint64_t first_leaves[BATCH]
    cdef const Node* node
    cdef uint64_t place
    cdef int i, j, levels, n_left, n = 0
    for i in range(batch.n):
        picks[n] = i
        n += ranges[i] < 0
    while n:
        levels = 0
        for j in range(n):
            node = &table.nodes[~ranges[picks[j]]]
            rest.rows[j], rest.depths[j] = batch.rows[picks[j]], node.depth
            trees[j], places[j] = table.pivots + node.base, 1
            first_leaves[j], levels = <uint64_t>1 << node.levels, max(levels, node.levels)
        encoder.encode_each(rest.depths, rest.rows, n, rest.words)
        for _ in range(levels):
            for j in range(n):  # A search that has reached a leaf stays there.
                place = places[j]
                places[j] += (
                    place + (rest.words[j] > trees[j][place]) & -<uint64_t>(place < first_leaves[j])
                )
        for j in range(n):
            i = picks[j]
            node = &table.nodes[~ranges[i]]
            batch.words[i], batch.depths[i] = rest.words[j], rest.depths[j]
            ranges[i] = target_at(
                trees[j], table.targets + node.base, node.levels, places[j], rest.words[j]
            )
        n_left = 0
        for j in range(n):
            picks[n_left] = i = picks[j]
            n_left += ranges[i] < 0
        n = n_left


cdef int fill_node(RangeTable table, Node* node, const uint64_t* words) except -1:
    """Build a node's tree. Its last leaf is never a word, and stands for all above them."""
    cdef int32_t stop, start = node.start
    cdef int64_t leaf, place, n_words = 0
    for place in range(start, node.stop):
        n_words += place == start or words[place] != words[place - 1]
    node.base, node.levels = table.n_pivots, bit_length(n_words)
    cdef int64_t n_leaves = <int64_t>1 << node.levels
    table.pivots = <uint64_t*>grown(table.pivots, &table.n_pivots, 2 * n_leaves, 8)
    table.targets = <int32_t*>grown(table.targets, &table.n_targets, 2 * n_leaves, 4)
    cdef uint64_t* pivots = table.pivots + node.base
    cdef int32_t* targets = table.targets + node.base
    for leaf in range(n_leaves):
        stop = start
        while stop < node.stop and words[stop] == words[start]:
            stop += 1
        pivots[n_leaves + leaf] = words[start] if stop > start else UINT64_MAX
        targets[2 * leaf] = targets[2 * leaf + 1] = start
        if stop > start:
            targets[2 * leaf + 1] = equal_target(table, node.depth, words[start], start, stop)
        start = stop
    for place in range(1, n_leaves):  # A pivot is the last leaf on its left.
        pivots[place] = pivots[((2 * place + 1) << node.levels - bit_length(place)) - 1]
    return 0


cdef int64_t equal_target(
    RangeTable table, Depth depth, uint64_t word, int32_t start, int32_t stop
) except? -1:
    depth = next_depth(table.layout, depth, word)
    if depth != END:
        return ~add_node(table, start, stop, depth)
    # A repeated splitter keeps the range before its last copy for the keys equal to it.
    return stop if stop - start == 1 else stop - 1


cdef int32_t add_node(RangeTable table, int32_t start, int32_t stop, Depth depth) except -1:
    table.nodes = <Node*>grown(table.nodes, &table.n_nodes, 1, sizeof(Node))
    table.nodes[table.n_nodes - 1] = Node(depth, 0, 0, start, stop)
    return table.n_nodes - 1


cdef void* grown(void* items, int64_t* count, int64_t extra, int64_t item_size) except NULL:
    """Add room for `extra` items. The capacity is the next power of two above the count."""
    cdef int capacity_bits = bit_length(count[0] + extra)
    if capacity_bits > bit_length(count[0]):
        items = PyMem_Realloc(items, item_size << capacity_bits) if capacity_bits < 32 else NULL
        if not items:
            raise MemoryError
    count[0] += extra
    return items


def group(ranges, int64_t n_ranges):
    """Return the rows in stable order of range, and where each range starts in that order."""
    cdef int64_t i, place, n = len(ranges)
    cdef const uint32_t* numbers = <const uint32_t*>readable(ranges, 4, n)
    order, offsets = np.empty(n, np.int64), np.zeros(n_ranges + 2, np.int64)
    cdef int64_t* rows = <int64_t*>writable(order, 8, n)
    # Shifted by one, so that each range's cursor ends up as the next range's start.
    cdef int64_t* cursors = <int64_t*>writable(offsets, 8, n_ranges + 2) + 1
    with nogil:
        for i in range(n):
            cursors[min(numbers[i], n_ranges)] += 1
    if cursors[n_ranges]:
        raise ValueError(f"A range number is not below {n_ranges}.")
    with nogil:
        place = 0
        for i in range(n_ranges):
            cursors[i], place = place, place + cursors[i]
        for i in range(n):
            place = cursors[numbers[i]]
            cursors[numbers[i]] = place + 1
            rows[place] = i
    return order, offsets[: n_ranges + 1]
