"""Tuned NumPy: one vectorised sort of key prefixes packed with row numbers, then one gather."""

import numpy as np

from sortbench.peers.arrays import Key, Records, key_word, sort_in_memory, take
from sortbench.peers.job import PeerJob


def sort_file(job: PeerJob) -> None:
    sort_in_memory(job, sort_records)


def sort_records(records: Records, key: Key = (0, 10)) -> Records:
    """Return the rows of an (n, size) array in stable order of `key`: an offset and a length."""
    offset, length = key
    index_bits = len(records).bit_length()
    index_mask = np.uint64((1 << index_bits) - 1)
    prefixes = key_word(records, offset, min(length, 8))
    tags = prefixes.astype(np.uint64, copy=False)
    if prefixes.itemsize < 8:
        tags <<= np.uint64(64 - 8 * prefixes.itemsize)
    tags &= ~index_mask
    tags |= np.arange(len(records), dtype=np.uint64)
    tags.sort()
    order = (tags & index_mask).view(np.int64)
    if 8 * length + index_bits > 64:
        tags >>= np.uint64(index_bits)
        before_tie = np.flatnonzero(tags[1:] == tags[:-1])
        is_tied = np.zeros(len(records), np.bool_)
        is_tied[before_tie] = is_tied[before_tie + 1] = True
        # Runs of equal prefixes are already in order among themselves, so one sort mends them all.
        rows = order[is_tied]
        keys = records[:, offset : offset + length].view(f"S{length}")[rows, 0]
        order[is_tied] = rows[keys.argsort(kind="stable")]
    return take(records, order)
