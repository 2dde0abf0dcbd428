"""Hashes and compares keys through their encoder, so that both agree with the sort."""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from sortcore.keys._encoder cimport END, Batch, Depth, Encoder, is_last_word, next_depth
from sortcore.keys._machine cimport checked_rows, writable
from sortcore.keys._values cimport BATCH
from sortcore.kernels._mix cimport mix

import numpy as np


def hash_words(Encoder encoder not None):
    """Return a uint64 for each row that depends on all the words of its key."""
    result = np.full(encoder.n_rows, 0x9E3779B97F4A7C15, np.uint64)
    cdef uint64_t* hashes = <uint64_t*>writable(result, 8, encoder.n_rows)
    cdef Batch batch
    cdef int64_t row, start = 0
    cdef Depth depth
    cdef int i, n
    with nogil:
        while start < encoder.n_rows:
            encoder.count_from(&batch, start, encoder.n_rows)
            encoder.encode(0, batch.rows, batch.n, True, batch.words)
            if is_last_word(encoder.layout, 0):
                for i in range(batch.n):
                    hashes[start + i] = mix(hashes[start + i] + batch.words[i])
                batch.n = 0
            for i in range(batch.n):
                batch.depths[i] = 0
            while batch.n:
                n = 0
                for i in range(batch.n):
                    row = batch.rows[i]
                    hashes[row] = mix(hashes[row] + batch.words[i])
                    depth = next_depth(encoder.layout, batch.depths[i], batch.words[i])
                    batch.rows[n], batch.depths[n] = row, depth
                    n += depth != END
                batch.n = n
                if n:
                    encoder.encode_each(batch.depths, batch.rows, n, batch.words)
            start += BATCH
    return result


def equal_words(Encoder first not None, first_rows, Encoder second not None, second_rows):
    """Return whether each pair of rows has equal keys. The encoders have the same layout."""
    cdef int64_t start = 0, n_pairs = len(first_rows)
    cdef const int64_t* lefts = checked_rows(first_rows, n_pairs, first.n_rows)
    cdef const int64_t* rights = checked_rows(second_rows, n_pairs, second.n_rows)
    result = np.empty(n_pairs, bool)
    cdef uint8_t* are_equal = <uint8_t*>writable(result, 1, n_pairs)
    cdef Batch pairs, left, right  # `pairs.rows` numbers the pairs that are still tied.
    cdef Depth depth
    cdef int i, n
    cdef bint tied
    with nogil:
        while start < n_pairs:
            pairs.n = min(n_pairs - start, BATCH)
            for i in range(pairs.n):
                pairs.rows[i], pairs.depths[i] = start + i, 0
            while pairs.n:
                for i in range(pairs.n):
                    left.rows[i], right.rows[i] = lefts[pairs.rows[i]], rights[pairs.rows[i]]
                first.encode_each(pairs.depths, left.rows, pairs.n, left.words)
                second.encode_each(pairs.depths, right.rows, pairs.n, right.words)
                n = 0
                for i in range(pairs.n):
                    tied = left.words[i] == right.words[i]
                    are_equal[pairs.rows[i]] = tied
                    depth = next_depth(first.layout, pairs.depths[i], left.words[i])
                    pairs.rows[n], pairs.depths[n] = pairs.rows[i], depth
                    n += tied & (depth != END)
                pairs.n = n
            start += BATCH
    return result
