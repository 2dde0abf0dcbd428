"""Building blocks for a shuffle of your own. They take the same data and options as `sort`."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any, cast

import numpy as np

from sortcore.allocation import thread_count
from sortcore.arrays.dataset import By, Flags, Ordering
from sortcore.arrays.inputs import open_dataset
from sortcore.arrays.sorting import Data
from sortcore.errors import SortError
from sortcore.kernels import classify, group, scan_order
from sortcore.kernels._refine import sort_rows
from sortcore.kernels.tasks import MAX_TASK_ROWS
from sortcore.sampling import sample_positions, splitter_ranks
from sortcore.workers import Workers

SAMPLES_PER_PART = 512  # With distinct keys, parts come within about 15% of their mean.
MAX_PARTS = 1 << 24


def sample_splitters(
    values: Data,
    parts: int,
    *,
    by: By = None,
    descending: Flags = False,
    nulls_first: Flags = False,
) -> Data:
    """Return the `parts - 1` sorted rows that cut `values` into parts of about equal size.

    The sample covers the whole input and is the same on every call. Empty input gives no rows.

    >>> import numpy as np, sortcore
    >>> sortcore.sample_splitters(np.arange(100)[::-1], 4).tolist()
    [25, 50, 75]
    """
    if not isinstance(parts, int | np.integer) or not 1 <= parts <= MAX_PARTS:
        raise SortError(f"The number of parts must be from 1 to {MAX_PARTS:,}, not {parts!r}.")
    dataset = open_dataset([values], Ordering(by, descending, nulls_first))
    sample = sample_positions(len(dataset.keys), min(SAMPLES_PER_PART * int(parts), MAX_PARTS))
    sort_rows(dataset.keys.encoder, sample)
    return cast(Data, dataset.take(sample[splitter_ranks(len(sample), parts)]))


def partition(
    values: Data,
    splitters: Any,
    *,
    by: By = None,
    descending: Flags = False,
    nulls_first: Flags = False,
    threads: int | None = None,
) -> list[Data]:
    """Cut `values` into `len(splitters) + 1` parts, each with its rows in input order.

    Part i holds the keys from `splitters[i - 1]` up to, and without, `splitters[i]`. A splitter
    that is given twice gets the part between its two copies for the keys equal to it.

    >>> import numpy as np, sortcore
    >>> parts = sortcore.partition(np.array([7, 1, 5, 9, 3]), np.array([5, 8]))
    >>> [part.tolist() for part in parts]
    [[1, 3], [7, 5], [9]]
    """
    ordering = Ordering(by, descending, nulls_first)
    dataset, bounds = open_dataset([values], ordering), open_dataset([splitters], ordering).keys
    if (row := scan_order(bounds).first_unordered) is not None:
        raise SortError(
            f"Splitter {row} is out of order. Sort the splitters with the same options."
        )
    keys = dataset.keys
    spans = pairwise([0, *range(MAX_TASK_ROWS, len(keys), MAX_TASK_ROWS), len(keys)])
    with Workers(thread_count(threads)) as workers:
        ranges = np.concatenate(workers.run(lambda span: classify(keys, bounds, *span), spans))
        order, offsets = group(ranges, len(bounds) + 1)
        return workers.run(dataset.take, np.split(order, offsets[1:-1]))


def merge(
    inputs: Iterable[Data],
    *,
    by: By = None,
    descending: Flags = False,
    nulls_first: Flags = False,
    threads: int | None = None,
) -> Data:
    """Join sorted inputs into one sorted whole. Of equal keys, the earlier input's come first.

    >>> import numpy as np, sortcore
    >>> sortcore.merge([np.array([1, 4, 9]), np.array([2, 3, 10])]).tolist()
    [1, 2, 3, 4, 9, 10]
    """
    listed: list[Any] = list(inputs)
    if not listed:
        raise SortError("There is nothing to merge. Pass at least one input.")
    dataset = open_dataset(listed, Ordering(by, descending, nulls_first))
    if not all(hasattr(values, "__len__") for values in listed):
        raise SortError(
            "A stream cannot be merged here. Read it first, with pyarrow.table(stream)."
        )
    starts = [0, *accumulate(map(len, listed))]

    def check(step: tuple[int, int]) -> None:
        number, start = step
        stop = min(start + MAX_TASK_ROWS + 1, starts[number + 1])
        if (row := scan_order(dataset.keys, start, stop).first_unordered) is not None:
            raise SortError(
                f"Input {number} is not sorted: its row {row - starts[number]} is out of order. "
                "Sort it first, with the same options."
            )

    steps = [
        (number, start)
        for number, span in enumerate(pairwise(starts))
        for start in range(*span, MAX_TASK_ROWS)
    ]
    with Workers(thread_count(threads)) as workers:
        workers.run(check, steps)
        # The radix sort takes less time for a row than comparing the heads of the inputs would.
        return cast(Data, dataset.sorted(workers))
