"""Finds the range between splitters that a key falls in, and groups rows by range.

The splitters form a trie. A node cuts the span of its splitters' words into equal cells. A cell
with one distinct word needs one comparison; a crowded cell leads to a finer node, and a word equal
to a splitter's leads to a node for the next word. So the cost follows the splitters' shape, not
their number: one step for uniform keys, and one more for each cluster or shared word.
"""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc

from sortcore.keys._encoder cimport END, count_from, next_depth
from sortcore.keys._machine cimport bit_length, readable, writable
from sortcore.keys._values cimport BATCH

import numpy as np

cdef enum:
    SPARE_CELL_BITS = 3  # 8 to 16 cells for each splitter, so that few cells are crowded.
    MAX_CELL_BITS = 19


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
        cdef int64_t i, number = 0
        self.layout = splitters.layout
        add_node(self, 0, n, 0, True)
        while number < self.n_nodes:  # A node adds its children to the end.
            node = self.nodes[number]
            if node.is_deeper:
                splitters.encode(
                    node.depth, numbers + node.start, node.stop - node.start, False,
                    words + node.start,
                )
                # Keeps the cells in bounds even if the splitters changed since they were sorted.
                for i in range(node.start + 1, node.stop):
                    words[i] = max(words[i], words[i - 1])
            fill_node(self, &node, words)
            self.nodes[number] = node
            number += 1

    def __dealloc__(self):
        PyMem_Free(self.nodes)
        PyMem_Free(self.cells)
        PyMem_Free(self.forks)

    def classify(self, Encoder encoder not None):
        """Return the range of each of the encoder's rows, as uint32."""
        if encoder.layout is not self.layout:
            if encoder.layout.description != self.layout.description:
                raise ValueError("The keys and the splitters are encoded differently.")
        result = np.empty(encoder.n_rows, np.uint32)
        cdef int32_t* ranges = <int32_t*>writable(result, 4, encoder.n_rows)
        cdef Batch batch
        cdef int64_t start = 0
        with nogil:
            while start < encoder.n_rows:
                count_from(&batch, start, encoder.n_rows)
                self.classify_batch(encoder, &batch, ranges + start)
                start += BATCH
        return result

    cdef Depth classify_batch(self, Encoder encoder, Batch* batch, int32_t* ranges) noexcept nogil:
        """Store each row's range, and leave in the batch the last word that was read of it.

        Return the depth of those words, or END if they differ: then `batch.depths` has them.
        """
        cdef Node node = self.nodes[0]
        cdef const uint32_t* cells = self.cells
        cdef const Fork* forks = self.forks
        cdef int32_t target, in_any, in_all
        cdef int i, n = batch.n
        while True:  # The whole batch goes down together for as long as it can.
            if node.is_deeper:
                encoder.encode(node.depth, batch.rows, n, batch.consecutive, batch.words)
            in_any, in_all = 0, -1
            for i in range(n):
                target = step(&node, cells, forks, batch.words[i])
                ranges[i] = target
                in_any |= target
                in_all &= target
            if in_any >= 0:
                return node.depth
            if in_any != in_all:
                return follow_each(self, encoder, batch, node.depth, ranges)
            node = self.nodes[~in_any]


cdef inline int32_t step(
    const Node* node, const uint32_t* cells, const Fork* forks, uint64_t word
) noexcept nogil:
    cdef uint64_t cell = min((max(word, node.low) - node.low) >> node.shift, node.last_cell)
    cdef const Fork* fork = &forks[cells[node.first_cell + cell]]
    return fork.targets[(word >= fork.pivot) + (word > fork.pivot)]


cdef Depth follow_each(
    RangeTable table, Encoder encoder, Batch* batch, Depth depth, int32_t* ranges
) noexcept nogil:
    """Take the rows whose target is a node down to their ranges, a level at a time."""
    cdef const Node* nodes = table.nodes
    cdef const uint32_t* cells = table.cells
    cdef const Fork* forks = table.forks
    cdef int picks[BATCH]
    cdef Depth depths[BATCH]
    cdef int i, j, n_left, n = 0
    cdef int32_t target
    cdef bint any_deeper
    for i in range(batch.n):
        picks[n] = i
        n += ranges[i] < 0
    while n:
        any_deeper = False
        for j in range(n):
            any_deeper |= nodes[~ranges[picks[j]]].is_deeper
        if any_deeper:
            if depth != END:
                for i in range(batch.n):
                    batch.depths[i] = depth
                depth = END
            for j in range(n):
                depths[j] = nodes[~ranges[picks[j]]].depth
            encoder.move(batch, picks, depths, n)
        n_left = 0
        for j in range(n):
            i = picks[j]
            target = step(&nodes[~ranges[i]], cells, forks, batch.words[i])
            ranges[i], picks[n_left] = target, i
            n_left += target < 0
        n = n_left
    return depth


cdef int fill_node(RangeTable table, Node* node, const uint64_t* words) except -1:
    cdef int32_t stop, start = node.start
    cdef uint64_t cell, filled = 0
    cdef uint64_t span = words[node.stop - 1] - words[start] if node.stop > start else 0
    cdef int cell_bits = min(bit_length(node.stop - start) + SPARE_CELL_BITS, MAX_CELL_BITS)
    node.low = words[start] if node.stop > start else 0
    node.shift = max(bit_length(span) - cell_bits, 0)
    node.first_cell, node.last_cell = table.n_cells, span >> node.shift
    table.cells = <uint32_t*>grown(table.cells, &table.n_cells, node.last_cell + 1, 4)
    if node.stop == start:
        table.cells[node.first_cell] = add_fork(table, 0, 0, 0, 0)
    while start < node.stop:
        cell, stop = (words[start] - node.low) >> node.shift, start + 1
        while stop < node.stop and (words[stop] - node.low) >> node.shift == cell:
            stop += 1
        # The empty cells before this one share its fork: their words are below its pivot.
        fork = fork_for_cell(table, node.depth, words, start, stop)
        while filled <= cell:
            table.cells[node.first_cell + filled] = fork
            filled += 1
        start = stop
    return 0


cdef int64_t fork_for_cell(
    RangeTable table, Depth depth, const uint64_t* words, int32_t start, int32_t stop
) except -1:
    cdef int32_t target
    if words[start] != words[stop - 1]:
        target = ~add_node(table, start, stop, depth, False)
        return add_fork(table, words[start], start, target, target)
    depth = next_depth(table.layout, depth, words[start])
    if depth != END:
        target = ~add_node(table, start, stop, depth, True)
    else:  # A repeated splitter keeps the range before its last copy for the keys equal to it.
        target = stop if stop - start == 1 else stop - 1
    return add_fork(table, words[start], start, target, stop)


cdef int32_t add_node(
    RangeTable table, int32_t start, int32_t stop, Depth depth, bint is_deeper
) except -1:
    table.nodes = <Node*>grown(table.nodes, &table.n_nodes, 1, sizeof(Node))
    table.nodes[table.n_nodes - 1] = Node(0, 0, 0, depth, 0, start, stop, is_deeper)
    return table.n_nodes - 1


cdef int64_t add_fork(
    RangeTable table, uint64_t pivot, int32_t below, int32_t equal, int32_t above
) except -1:
    table.forks = <Fork*>grown(table.forks, &table.n_forks, 1, sizeof(Fork))
    cdef Fork* fork = &table.forks[table.n_forks - 1]
    fork.pivot, fork.targets[0], fork.targets[1], fork.targets[2] = pivot, below, equal, above
    return table.n_forks - 1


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
