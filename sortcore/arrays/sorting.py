"""`sort` and `argsort`."""

from typing import Any, TypeVar, cast

import numpy as np

from sortcore.allocation import thread_count
from sortcore.arrays.dataset import By, Flags, Ordering
from sortcore.arrays.inputs import open_dataset
from sortcore.arrays.numbers import holds_numbers, numpy_argsorts_faster, sort_numbers
from sortcore.errors import SortError
from sortcore.kernels import sorted_order
from sortcore.kernels.order import Rows
from sortcore.workers import Workers

Data = TypeVar("Data")

MIN_STRING_ROWS = 400  # Below this, NumPy has sorted strings before the kernels are ready.


def sort(
    values: Data,
    *,
    by: By = None,
    descending: Flags = False,
    nulls_first: Flags = False,
    in_place: bool = False,
    threads: int | None = None,
) -> Data:
    """Return `values` in order, as the same kind of object. Equal keys keep their input order.

    `values` is a one-dimensional NumPy array, Arrow data, or a pandas or Polars frame or series.
    `by` names the fields or columns to sort by (by default all). `descending` and `nulls_first`
    take one flag, or one for each key. Null, NaN and NaT go last unless `nulls_first` is set.
    `in_place` writes the result into a NumPy array, once it is complete.

    >>> import numpy as np, pyarrow as pa, sortcore
    >>> sortcore.sort(np.array([2.5, np.nan, -1.0, 7.0]), descending=True).tolist()
    [7.0, 2.5, -1.0, nan]
    >>> table = pa.table({"city": ["Oslo", "Lima", "Oslo"], "year": [1952, 2019, 2011]})
    >>> sortcore.sort(table, by=["city", "year"], descending=[False, True]).to_pydict()
    {'city': ['Lima', 'Oslo', 'Oslo'], 'year': [2019, 2011, 1952]}
    """
    data: Any = values
    if in_place and not (isinstance(data, np.ndarray) and data.flags.writeable):
        raise SortError("Only a writable NumPy array can be sorted in place. Leave in_place out.")
    is_simple = _is_simple(by, descending, nulls_first, threads)
    if is_simple and holds_numbers(data):
        result = sort_numbers(data, descending is True, threads)
    elif is_simple and not descending and _holds_few_strings(data):
        result = np.sort(data)
    else:
        with Workers(thread_count(threads)) as workers:
            result = open_dataset([data], Ordering(by, descending, nulls_first)).sorted(workers)
    if in_place:
        data[:] = result
        return values
    return cast(Data, result)


def argsort(
    values: Any,
    *,
    by: By = None,
    descending: Flags = False,
    nulls_first: Flags = False,
    threads: int | None = None,
) -> Rows:
    """Return the positions that put `values` in the order of `sort`, as a NumPy int64 array.

    >>> import numpy as np, pyarrow as pa, sortcore
    >>> rows = np.array([(1, 9), (0, 5), (1, 2), (0, 4)], [("team", "i4"), ("score", "i4")])
    >>> sortcore.argsort(rows, by="team").tolist()
    [1, 3, 0, 2]
    >>> sortcore.argsort(pa.array(["pear", None, "fig"]), nulls_first=True).tolist()
    [1, 2, 0]
    """
    if _is_simple(by, descending, nulls_first, threads) and not descending:
        is_numbers = holds_numbers(values)
        if numpy_argsorts_faster(values) if is_numbers else _holds_few_strings(values):
            order: Rows = np.asarray(values).argsort(kind="stable")
            return order
    keys = open_dataset([values], Ordering(by, descending, nulls_first)).keys
    with Workers(thread_count(threads)) as workers:
        return sorted_order(keys, workers)


def _is_simple(by: By, descending: Flags, nulls_first: Flags, threads: int | None) -> bool:
    """Return whether the options are valid, and ask for nothing but a direction."""
    is_valid = type(descending) is bool and (threads is None or threads > 0)
    return is_valid and by is None and nulls_first is False


def _holds_few_strings(values: object) -> bool:
    if type(values) is not np.ndarray or values.ndim != 1:
        return False
    return values.dtype.kind in "SU" and len(values) < MIN_STRING_ROWS
