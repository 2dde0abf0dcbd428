"""The stable order of any keys: split the rows into buckets in parallel, then sort each bucket."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortcore.buffers import allocate
from sortcore.kernels._buckets import Buckets
from sortcore.kernels._refine import sort_rows
from sortcore.kernels._split import Split
from sortcore.kernels.tasks import runs_of, share
from sortcore.keys import Keys
from sortcore.keys._encoder import Encoder
from sortcore.workers import Workers

Rows = NDArray[np.int64]
Load = Callable[[int, int], None]

BYTES_PER_ROW = 8  # The tags. Keys that defeat the sample can take up to twice as much.

SMALL_ROWS = 1 << 16  # Up to here, one thread sorts all rows as one bucket.
BUCKET_ROWS = 24_000  # A bucket's tags and their spare copy stay in the L2 cache.
MAX_BUCKETS = 4096  # Each is a place that a window writes to, and they must all stay in the cache.
MAX_RANGES = 254  # With both ends, their splitters fill a search tree of 8 levels.
SAMPLES_PER_RANGE = 16
MIN_WINDOW_ROWS = 1 << 16
SEGMENT_ROWS = 64  # A bucket's mean share of a window: enough to be read at memory's full speed.
MAX_TASK_ROWS = 1 << 19  # A few milliseconds: long beside a hand-over, short beside Ctrl-C.
MAX_VISIT_ROWS = 1 << 16  # The rows are still in the cache when the visitor gathers them.


class Stretch(NamedTuple):
    """The next `size` places of the order. Any thread may call `fill` to get their rows."""

    size: int
    fill: Callable[[Rows], None]

    def rows(self) -> Rows:
        rows = np.empty(self.size, np.int64)
        self.fill(rows)
        return rows


def sorted_order(keys: Keys, workers: Workers) -> Rows:
    """Return the rows' numbers in order of key, with equal keys in input order."""
    if len(keys) <= SMALL_ROWS:
        order = np.arange(len(keys))
        sort_rows(keys.encoder, order)
        return order
    order = np.empty(len(keys), np.int64)
    visit_stretches(keys, workers, lambda stretch, places: stretch.fill(order[places]))
    return order


def visit_stretches(keys: Keys, workers: Workers, visit: Callable[[Stretch, slice], None]) -> None:
    """Call `visit`, in parallel, with each stretch of the order, and the places that it covers."""
    start = 0
    for stretches in _plan(keys, workers, min(task_rows(len(keys), workers), MAX_VISIT_ROWS)):
        edges = list(accumulate((stretch.size for stretch in stretches), initial=start))
        places = map(slice, edges, edges[1:])
        share(workers, lambda task: visit(*task), zip(stretches, places, strict=True))
        start = edges[-1]


def sorted_blocks(
    keys: Keys,
    workers: Workers,
    block_rows: int,
    *,
    sample: Keys | None = None,
    load: Load | None = None,
) -> Iterator[Rows]:
    """Yield `sorted_order` in blocks of `block_rows` (the last may be short), sorting on the way.

    A thread calls `load(start, stop)` just before it first reads those rows. `sample` holds a few
    thousand keys of the same data, so that no row is read earlier.
    """
    # Those sorted ahead of the caller add under a byte to each row's memory.
    stretch_rows = min(max(len(keys) // (16 * (workers.threads + 1)), BUCKET_ROWS), MAX_TASK_ROWS)
    stretches = chain.from_iterable(_plan(keys, workers, stretch_rows, sample, load))
    held: list[Rows] = []
    missing = block_rows
    for rows in workers.stream(Stretch.rows, stretches):
        while len(rows) >= missing:
            yield np.concatenate([*held, rows[:missing]]) if held else rows[:missing]
            rows, held, missing = rows[missing:], [], block_rows
        if len(rows):
            held.append(rows)
            missing -= len(rows)
    if held:
        yield np.concatenate(held)


def task_rows(n_rows: int, workers: Workers) -> int:
    """Return how many rows make a task, so that the threads finish at about the same time."""
    return min(max(n_rows // (8 * workers.threads), BUCKET_ROWS), MAX_TASK_ROWS)


def _plan(
    keys: Keys,
    workers: Workers,
    stretch_rows: int,
    sample: Keys | None = None,
    load: Load | None = None,
) -> Iterator[list[Stretch]]:
    """Yield the stretches in order, in lists: between two lists, it needs the workers itself."""
    n_rows = len(keys)
    if n_rows <= SMALL_ROWS:
        if n_rows:
            yield [Stretch(n_rows, partial(_sort_small, keys.encoder, load))]
        return
    if sample is None or not len(sample):
        sample = keys
    encoder, splitters = keys.encoder_beside(sample), sample.encoder_beside(keys)
    buckets = _choose_buckets(encoder, n_rows, splitters, _sample_places(len(sample), n_rows))
    tags = allocate(BYTES_PER_ROW * n_rows).view(np.int64)
    split = Split(buckets, tags, *_windows(n_rows, buckets), retag=False)
    yield from _split_and_sort(split, workers, stretch_rows, load)


def _sort_small(encoder: Encoder, load: Load | None, order: Rows) -> None:
    if load:
        load(0, len(order))
    order[:] = np.arange(len(order))
    sort_rows(encoder, order)


def _split_and_sort(
    split: Split, workers: Workers, stretch_rows: int, load: Load | None = None
) -> Iterator[list[Stretch]]:
    def split_windows(windows: range) -> None:
        if load:
            load(int(split.starts[windows[0]]), int(split.stops[windows[-1]]))
        split.split_windows(windows.start, windows.stop)

    lengths = (split.stops - split.starts).tolist()
    share(workers, split_windows, runs_of(lengths, task_rows(sum(lengths), workers)))

    # A thread's scratch space for the largest bucket adds at most a byte to each row's memory.
    limit = max(SMALL_ROWS, min(split.buckets.encoder.n_rows // (40 * workers.threads), 1 << 24))
    sizes = split.bucket_sizes().tolist()
    ready: list[Stretch] = []
    for buckets in runs_of(sizes, stretch_rows, alone_above=limit):
        first, chosen = buckets.start, sizes[buckets.start : buckets.stop]
        if chosen[0] <= limit:
            ready.append(Stretch(sum(chosen), partial(split.sort_buckets, first, chosen)))
        elif split.buckets.is_one_key(first):
            lengths = _segments(split, first)[1].tolist()
            for windows in runs_of(lengths, stretch_rows):
                copy = partial(split.copy_rows, first, windows.start, windows.stop)
                ready.append(Stretch(sum(lengths[windows.start : windows.stop]), copy))
        else:
            yield ready
            ready = []
            yield from _split_and_sort(_split_again(split, first), workers, stretch_rows)
    yield ready


def _split_again(split: Split, bucket: int) -> Split:
    """Prepare to split a bucket that came out too large, by a sample of its own."""
    starts, lengths = _segments(split, bucket)
    ends = np.cumsum(lengths)
    n_rows = int(ends[-1])
    places = _sample_places(n_rows, n_rows)
    segments = np.searchsorted(ends, places, side="right")
    sampled_tags = split.tags[places + (starts + lengths - ends)[segments]]
    encoder, row_mask = split.buckets.encoder, (1 << split.buckets.row_bits) - 1
    buckets = _choose_buckets(encoder, n_rows, encoder, sampled_tags & row_mask)
    if 3 * n_rows > len(split.tags):  # Its segments are long enough to serve as windows.
        return Split(buckets, split.tags, starts, starts + lengths, retag=True)
    tags = allocate(BYTES_PER_ROW * n_rows).view(np.int64)
    split.copy_rows(bucket, 0, len(starts), tags)
    return Split(buckets, tags, *_windows(n_rows, buckets), retag=True)


def _sample_places(population: int, n_rows: int) -> Rows:
    """Draw one place from each of some equal strata, enough to choose buckets for `n_rows`.

    The order does not depend on the sample, so it is unseeded: no input can be built against it.
    """
    count = min(population, SAMPLES_PER_RANGE * min(n_rows // BUCKET_ROWS + 8, MAX_RANGES))
    edges = np.arange(count + 1) * population // count
    draws = np.frombuffer(os.urandom(4 * count), np.uint32)
    return edges[:-1] + draws % np.diff(edges)


def _choose_buckets(encoder: Encoder, n_rows: int, sample: Encoder, rows: Rows) -> Buckets:
    sort_rows(sample, rows)
    n_ranges = max(len(rows) // SAMPLES_PER_RANGE, 1)
    # With the sample's ends as splitters, the two ranges of unknown width hold almost nothing.
    splitters = rows[np.arange(n_ranges + 1) * (len(rows) - 1) // n_ranges]
    per_range = round(min(n_rows // BUCKET_ROWS, MAX_BUCKETS) / n_ranges)
    return Buckets(encoder, sample, splitters, max(per_range, 1))


def _windows(n_rows: int, buckets: Buckets) -> tuple[Rows, Rows]:
    count = -(-n_rows // max(MIN_WINDOW_ROWS, SEGMENT_ROWS * buckets.n_buckets))
    edges = np.minimum(np.arange(count + 1) * -(-n_rows // count), n_rows)
    return edges[:-1], edges[1:]


def _segments(split: Split, bucket: int) -> tuple[Rows, Rows]:
    """Return the start and the length of a bucket's tags in each window."""
    first, stop = split.offsets[:, bucket : bucket + 2].astype(np.int64).T
    return split.starts + first, stop - first
