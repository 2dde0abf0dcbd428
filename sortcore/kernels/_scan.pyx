"""Compares each row's key with the one before it."""

from libc.stdint cimport int64_t, uint64_t

from sortcore.keys._encoder cimport END, Batch, Depth, Encoder, next_depth
from sortcore.keys._values cimport BATCH


cdef struct Tally:
    int64_t first_unordered
    int64_t unordered
    int64_t duplicates


def scan(Encoder encoder not None, int64_t start, int64_t stop):
    """Return the first row that is below the one before it (or `stop`), and the two counts."""
    encoder.check_span(start, stop)
    cdef Tally tally = Tally(stop, 0, 0)
    cdef Batch batch
    with nogil:
        while start + 1 < stop:
            encoder.count_from(&batch, start, stop)
            scan_batch(encoder, &batch, &tally)
            start += BATCH - 1  # The next batch begins with this one's last row.
    return tally.first_unordered, tally.unordered, tally.duplicates


cdef void scan_batch(Encoder encoder, Batch* batch, Tally* tally) noexcept nogil:
    cdef Batch later, earlier  # The pairs that are still tied.
    cdef int i, n = 0, n_rising = 0
    encoder.encode(0, batch.rows, batch.n, True, batch.words)
    for i in range(1, batch.n):
        n_rising += batch.words[i - 1] < batch.words[i]
    if n_rising == batch.n - 1:
        return
    for i in range(1, batch.n):
        later.rows[i - 1], later.depths[i - 1] = batch.rows[i], 0
    n = settle(encoder, batch.words, batch.words + 1, &later, batch.n - 1, tally)
    while n:
        for i in range(n):
            earlier.rows[i] = later.rows[i] - 1
        encoder.encode_each(later.depths, earlier.rows, n, earlier.words)
        encoder.encode_each(later.depths, later.rows, n, later.words)
        n = settle(encoder, earlier.words, later.words, &later, n, tally)


cdef inline int settle(
    Encoder encoder, const uint64_t* before, const uint64_t* after, Batch* pairs, int n,
    Tally* tally,
) noexcept nogil:
    """Count the pairs that these words decide. Keep the others, a word deeper, and count them."""
    cdef Tally total = tally[0]
    cdef int i, n_tied = 0
    cdef int64_t row
    cdef Depth depth
    cdef bint falls, tied
    for i in range(n):
        row, depth = pairs.rows[i], next_depth(encoder.layout, pairs.depths[i], after[i])
        falls, tied = before[i] > after[i], before[i] == after[i]
        if row < total.first_unordered and falls:
            total.first_unordered = row
        total.unordered += falls
        total.duplicates += tied & (depth == END)
        pairs.rows[n_tied], pairs.depths[n_tied] = row, depth
        n_tied += tied & (depth != END)
    tally[0] = total
    return n_tied
