"""Consecutive records, made in memory."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gensort.modes import PERIOD, RECORD_SIZE, filler_of
from sortcore.allocation import thread_count
from sortcore.buffers import Bytes, allocate
from sortcore.errors import SortError
from sortcore.workers import Workers
from valsort._checksum import sum_crcs

# 4 MB, and whole pages. A block is still in the cache when it is summed.
BLOCK_RECORDS = 40 * 1024


@dataclass(frozen=True)
class Series:
    """`count` records from number `start`. It is small, so it can be sent to another machine."""

    count: int
    start: int = 0
    mode: str = "binary"

    def __post_init__(self) -> None:
        filler_of(self.mode)
        for name, meaning in (("count", "number of records"), ("start", "first record number")):
            number = operator.index(getattr(self, name))
            if not 0 <= number < PERIOD:
                raise SortError(f"The {meaning} must be from 0 to 2^128 - 1, not {number}.")
            object.__setattr__(self, name, number)  # A NumPy integer would overflow.

    @property
    def n_bytes(self) -> int:
        return self.count * RECORD_SIZE

    def slice(self, first: int, stop: int) -> "Series":
        return Series(min(stop, self.count) - first, (self.start + first) % PERIOD, self.mode)

    def runs_of(self, length: int) -> Iterator["Series"]:
        return (self.slice(first, first + length) for first in range(0, self.count, length))

    def divide(self, n_parts: int) -> list["Series"]:
        """Cut into parts whose sizes differ by at most one, where Hadoop's TeraGen cuts."""
        edges = (-(-self.count * part // n_parts) for part in range(n_parts + 1))
        return [self.slice(first, stop) for first, stop in pairwise(edges)]

    def fill(self, records: Bytes) -> None:
        filler_of(self.mode)(records, self.start)


def generate(
    count: int, *, start: int = 0, mode: str = "binary", threads: int | None = None
) -> Bytes:
    """Return `count` records from number `start`, as a `(count, 100)` array of `uint8`."""
    series = Series(count, start, mode)
    records = allocate(series.n_bytes).reshape(series.count, RECORD_SIZE)
    _fill(records, series, threads, is_summing=False)
    return records


def generate_into(
    out: Bytes, *, start: int = 0, mode: str = "binary", threads: int | None = None
) -> int:
    """Fill a `(count, 100)` array of `uint8` with records, and return their checksum."""
    is_records = out.dtype == np.uint8 and out.shape[1:] == (RECORD_SIZE,)
    if not (is_records and out.flags.c_contiguous and out.flags.writeable):
        raise SortError("`out` must be a writable, contiguous uint8 array of shape (count, 100).")
    return _fill(out, Series(len(out), start, mode), threads, is_summing=True)


def _fill(records: Bytes, series: Series, threads: int | None, *, is_summing: bool) -> int:
    def fill_block(first: int) -> int:
        block = records[first : first + BLOCK_RECORDS]
        series.slice(first, first + BLOCK_RECORDS).fill(block)
        return sum_crcs(block) if is_summing else 0

    with Workers(thread_count(threads)) as workers:
        return sum(workers.run(fill_block, range(0, series.count, BLOCK_RECORDS)))
