"""Sorts bare numbers: count, scatter into cache-sized buckets of the result, sort each in place."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortcore.kernels._numbers import WordCoder
from sortcore.kernels.tasks import runs_of, share
from sortcore.sampling import sample_positions
from sortcore.workers import Workers

Numbers = NDArray[Any]

BUCKET_BYTES = 96 << 10
MAX_BUCKETS = 2048
SAMPLES_PER_BUCKET = 8
MAX_CELL_BITS = 18
OVERSIZE = 8  # A bucket this many times the mean is crowded with repeats, which suits quicksort.
MAX_TASK_ROWS = 1 << 21


class Grid(NamedTuple):
    """Equal cells between two words, and the bucket of each cell."""

    low: int
    high: int
    shift: int
    buckets: NDArray[np.uint16]
    n_buckets: int


@cache
def word_coder(dtype: np.dtype[Any], descending: bool) -> WordCoder:
    """Return the coder for a native type of 4 or 8 bytes. NaN and NaT get the highest words."""
    ones = (1 << 8 * dtype.itemsize) - 1
    sign = 0 if dtype.kind == "u" else ones - (ones >> 1)
    flip = sign ^ (ones if descending else 0)
    if dtype.kind == "f":
        return WordCoder(dtype.itemsize, ones >> 1, flip, (1 << np.finfo(dtype).nmant) - 1)
    return WordCoder(dtype.itemsize, 0, flip, int(dtype.kind in "mM" and not descending))


def choose_grid(numbers: Numbers, coder: WordCoder) -> Grid | None:
    """Return the coarsest grid that spreads a sample, or None if it repeats or stays crowded."""
    n_buckets = min(max(numbers.nbytes // BUCKET_BYTES, 16), MAX_BUCKETS)
    words = numbers[sample_positions(len(numbers), SAMPLES_PER_BUCKET * n_buckets)]
    coder.encode(words, words)
    words.sort()
    if 4 * np.count_nonzero(words[1:] == words[:-1]) > len(words):
        return None
    low, high = int(words[0]), int(words[-1])
    span_bits = (high - low).bit_length()
    # Samples this far apart share a cell only if it holds over two buckets' worth.
    apart = 2 * SAMPLES_PER_BUCKET
    for cell_bits in (*range(n_buckets.bit_length() + 2, MAX_CELL_BITS, 2), MAX_CELL_BITS):
        shift = max(span_bits - cell_bits, 0)
        cells = ((words - words[0]) >> shift).astype(np.int64)
        if not (cells[apart:] == cells[:-apart]).any():
            break
    apart = min(OVERSIZE * SAMPLES_PER_BUCKET, len(cells) // 8)
    if 4 * np.count_nonzero(cells[apart:] == cells[:-apart]) > len(cells):
        return None
    first_cells = cells[:: -(-len(cells) // n_buckets)]
    widths = np.diff(first_cells, append=cells[-1] + 1)
    buckets = np.repeat(np.arange(len(widths), dtype=np.uint16), widths)
    return Grid(low, high, shift, buckets, len(widths))


def sort_on_grid(numbers: Numbers, coder: WordCoder, grid: Grid, workers: Workers) -> Numbers:
    """Return the numbers in the order of their words."""
    result = np.empty_like(numbers)
    n_tasks = workers.threads * -(-len(numbers) // (workers.threads * MAX_TASK_ROWS))
    step = -(-len(numbers) // n_tasks)
    spans = [slice(start, start + step) for start in range(0, len(numbers), step)]
    counts = np.zeros((len(spans), grid.n_buckets), np.int64)
    tasks = range(len(spans))
    share(
        workers, lambda i: coder.count(numbers[spans[i]], grid, counts[i], result[spans[i]]), tasks
    )

    sizes = counts.sum(axis=0)
    starts = np.concatenate([[0], np.cumsum(sizes)])
    places = starts[:-1] + np.cumsum(counts, axis=0) - counts
    share(workers, lambda i: coder.scatter(numbers[spans[i]], grid, places[i], result), tasks)

    limit = OVERSIZE * len(numbers) // grid.n_buckets

    def sort_buckets(buckets: range) -> None:
        edges = starts[buckets.start : buckets.stop + 1]
        largest = sizes[buckets.start : buckets.stop].max()
        if largest <= limit:
            coder.sort_buckets(result, edges, np.empty(largest, result.dtype))
        else:
            result[edges[0] : edges[1]].sort()
            coder.decode(result[edges[0] : edges[1]])

    target = min(len(numbers) // (8 * workers.threads), MAX_TASK_ROWS)
    share(workers, sort_buckets, runs_of(sizes.tolist(), target, alone_above=limit))
    return result
