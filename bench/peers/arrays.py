"""Records as NumPy arrays: the steps around each library's sort."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortbench.peers.job import PeerJob

Records = NDArray[np.uint8]  # One row for each record.
Key = tuple[int, int]


def sort_in_memory(job: PeerJob, sort_records: Callable[[Records, Key], Records]) -> None:
    sort_records(_read(job), job.key).tofile(job.output)


def take(records: Records, order: NDArray[Any]) -> Records:
    """Return `records[order]`. Moving each record as one item is much faster than indexing."""
    size = records.shape[1]
    return records.view(f"V{size}").ravel().take(order).view(np.uint8).reshape(-1, size)


def key_words(records: Records, key: Key) -> dict[str, NDArray[Any]]:
    """Cut the key into columns of integers, which every library sorts faster than bytes."""
    offset, length = key
    starts = range(offset, offset + length, 8)
    return {f"k{at}": key_word(records, at, min(8, offset + length - at)) for at in starts}


def key_word(records: Records, offset: int, length: int) -> NDArray[Any]:
    """Return up to 8 bytes of each record, at the top of the smallest integer that holds them."""
    width = 1 << (length - 1).bit_length()
    field = records[:, offset : offset + length]
    if length < width:
        padded = np.zeros((len(records), width), np.uint8)
        padded[:, :length] = field
        field = padded
    return field.view(f">u{width}")[:, 0].astype(f"u{width}")


def _read(job: PeerJob) -> Records:
    data = np.empty(job.n_bytes, np.uint8)
    done = 0
    for path in job.inputs:
        with open(path, "rb") as file:
            done += file.readinto(data[done:].data)
    return data.reshape(-1, job.record_size)
