"""Splits tags into buckets, a window of rows at a time, and sorts the buckets.

Each window is split in the cache into its own stretch of the tag array, so one pass over the rows
is enough. A bucket is then one segment of each window; taken in order, they are in input order.
"""

cimport cython
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy

from sortcore.kernels._buckets cimport Buckets
from sortcore.kernels._refine cimport Refiner
from sortcore.keys._encoder cimport Batch
from sortcore.keys._machine cimport prefetch, readable, writable
from sortcore.keys._values cimport BATCH, Coming

import numpy as np

cdef enum:
    SEGMENTS_AHEAD = 4
    PREFETCHED_TAGS = 64  # Of each segment. The processor's own prefetcher follows longer ones.


@cython.final
@cython.auto_pickle(False)
cdef class Split:
    """Tags in windows `starts[w]..stops[w]`. With `retag`, they already hold their rows' numbers.

    Window w has bucket b at `starts[w] + offsets[w, b]`, up to where it has bucket b + 1.
    """

    cdef readonly Buckets buckets
    cdef readonly object tags, starts, stops, offsets
    cdef uint64_t* tag_items
    cdef const int64_t* start_items
    cdef const int64_t* stop_items
    cdef uint32_t* offset_items
    cdef int64_t n_windows, window_rows
    cdef bint retag
    cdef list idle_windows, idle_refiners  # Scratch space, which the next task reuses.

    def __cinit__(self, Buckets buckets not None, tags, starts, stops, bint retag):
        self.buckets, self.tags, self.starts, self.stops = buckets, tags, starts, stops
        self.retag = retag
        self.n_windows, self.window_rows = len(starts), (stops - starts).max()
        self.offsets = np.zeros((self.n_windows, buckets.n_buckets + 1), np.uint32)
        self.tag_items = <uint64_t*>writable(tags, 8, stops.max())
        self.start_items = <const int64_t*>readable(starts, 8, self.n_windows)
        self.stop_items = <const int64_t*>readable(stops, 8, self.n_windows)
        self.offset_items = <uint32_t*>writable(self.offsets, 4, self.offsets.size)
        self.idle_windows, self.idle_refiners = [], []

    def split_windows(self, int64_t first, int64_t stop):
        """Tag and split the windows first..stop-1."""
        cdef int64_t window, n = self.window_rows
        scratch = self.idle_windows.pop() if self.idle_windows else np.empty(n + n // 4 + 1, "u8")
        cdef uint64_t* tags = <uint64_t*>writable(scratch, 8, n + n // 4 + 1)
        with nogil:
            for window in range(first, min(stop, self.n_windows)):
                self.split_window(window, tags, <uint16_t*>(tags + n))
        self.idle_windows.append(scratch)

    def bucket_sizes(self):
        """Return the rows in each bucket, once all windows are split."""
        self.idle_windows.clear()
        return np.diff(self.offsets.sum(axis=0, dtype=np.int64))

    def sort_buckets(self, int64_t first, sizes, order):
        """Fill `order` with the sorted rows of the buckets from `first` on, which have `sizes`."""
        cdef int64_t bucket, n, stop = first + len(sizes), largest = max(sizes)
        cdef uint64_t* tags = <uint64_t*>writable(order, 8, sum(sizes))
        cdef Refiner refiner = self.idle_refiners.pop() if self.idle_refiners else None
        if refiner is None or refiner.capacity < largest:
            refiner = Refiner(self.buckets.encoder, largest + largest // 4)
        with nogil:
            for bucket in range(first, stop):
                n = self.collect(bucket, 0, self.n_windows, tags)
                self.buckets.sort(bucket, tags, n, refiner)
                tags += n
        self.idle_refiners.append(refiner)

    def copy_rows(self, int64_t bucket, int64_t first, int64_t stop, rows):
        """Fill `rows` with the rows that the windows first..stop-1 have in a bucket, unsorted."""
        segments = self.offsets[first:stop, bucket + 1] - self.offsets[first:stop, bucket]
        cdef uint64_t* tags = <uint64_t*>writable(rows, 8, segments.sum())
        cdef uint64_t row_mask = (<uint64_t>1 << self.buckets.row_bits) - 1
        cdef int64_t i
        with nogil:
            for i in range(self.collect(bucket, first, stop, tags)):
                tags[i] &= row_mask

    cdef void split_window(self, int64_t window, uint64_t* tags, uint16_t* buckets) noexcept nogil:
        cdef int64_t start = self.start_items[window], n = self.stop_items[window] - start
        cdef uint64_t* stretch = self.tag_items + start
        # Shifted by one, so that each bucket's cursor ends up as the next bucket's offset.
        cdef uint32_t* cursors = self.offset_items + window * (self.buckets.n_buckets + 1) + 1
        cdef uint64_t row_mask = (<uint64_t>1 << self.buckets.row_bits) - 1
        cdef uint32_t place = 0
        cdef int64_t i, done = 0
        cdef Batch batch
        while done < n:
            if not self.retag:
                self.buckets.encoder.count_from(&batch, start + done, start + n)
            else:
                batch.n, batch.consecutive = min(n - done, BATCH), False
                batch.coming = Coming(NULL, 0, 0)
                for i in range(batch.n):
                    batch.rows[i] = stretch[done + i] & row_mask
            self.buckets.tag(&batch, tags + done, buckets + done)
            for i in range(done, done + batch.n):
                cursors[buckets[i]] += 1
            for i in range(done, done + batch.n, 8):  # Or the scatter below would wait for memory.
                prefetch(stretch, i * sizeof(uint64_t))
            done += BATCH
        for i in range(self.buckets.n_buckets):
            cursors[i], place = place, place + cursors[i]
        for i in range(n):
            place = cursors[buckets[i]]
            cursors[buckets[i]] = place + 1
            stretch[place] = tags[i]

    cdef int64_t collect(
        self, int64_t bucket, int64_t first, int64_t stop, uint64_t* tags
    ) noexcept nogil:
        """Join a bucket's segments of the windows first..stop-1, and return their length."""
        cdef int64_t window, length, i, n = 0
        cdef const uint64_t* segment
        for window in range(first, stop):
            if window + SEGMENTS_AHEAD < stop:
                segment = self.segment(window + SEGMENTS_AHEAD, bucket, &length)
                for i in range(0, min(length + 7, PREFETCHED_TAGS), 8):
                    prefetch(segment, i * sizeof(uint64_t))
            segment = self.segment(window, bucket, &length)
            memcpy(tags + n, segment, length * sizeof(uint64_t))
            n += length
        return n

    cdef inline const uint64_t* segment(
        self, int64_t window, int64_t bucket, int64_t* length
    ) noexcept nogil:
        cdef const uint32_t* offsets = self.offset_items + window * (self.buckets.n_buckets + 1)
        length[0] = offsets[bucket + 1] - offsets[bucket]
        return self.tag_items + self.start_items[window] + offsets[bucket]
