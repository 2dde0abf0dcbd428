"""`sort_records`: fixed-size records in memory."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sortcore.allocation import thread_count
from sortcore.arrays.dataset import Ordering
from sortcore.arrays.numpy_data import NumpyData, gather_sorted
from sortcore.buffers import Bytes
from sortcore.errors import SortError
from sortcore.keys import Values, record_keys
from sortcore.keys.records import KeySpecs, parse_keys
from sortcore.workers import Workers

RecordKey = KeySpecs | Callable[[Bytes], Any]


def sort_records(
    records: Bytes,
    *,
    key: RecordKey = (0, 10),
    out: Bytes | None = None,
    threads: int | None = None,
) -> Bytes:
    """Return the rows of an (n, size) uint8 array in order of key. Equal keys keep their order.

    `key` is the offset and length of some bytes, a `Field`, a text such as "0:8:int:desc", a list
    of those, or an `@njit` function from a record to a number or a tuple of numbers. `out` takes
    the result, and may be `records`.

    >>> import numpy as np, sortcore
    >>> records = np.frombuffer(b"2-pear1-plum3-lime", np.uint8).reshape(3, 6)
    >>> sortcore.sort_records(records, key=(2, 4)).tobytes()
    b'3-lime2-pear1-plum'
    >>> sortcore.sort_records(records, key="0:1").tobytes()
    b'1-plum2-pear3-lime'
    >>> sortcore.sort_records(records, key=sortcore.Field(0, 1, descending=True)).tobytes()
    b'3-lime2-pear1-plum'
    """
    if not _holds_records(records):
        raise SortError(
            "Records must be a uint8 array of shape (count, record size). "
            "np.frombuffer(data, np.uint8).reshape(-1, size) makes one."
        )
    if out is not None and not (
        _holds_records(out) and out.shape == records.shape and out.flags.writeable
    ):
        raise SortError(f"`out` must be a writable uint8 array of shape {records.shape}.")
    if records.strides[1] != 1:
        records = np.ascontiguousarray(records)
    is_direct = out is not None and out.flags.c_contiguous and not np.may_share_memory(out, records)
    with Workers(thread_count(threads)) as workers:
        if callable(key):
            from sortcore.arrays.jit import computed_keys

            keys = NumpyData([computed_keys(records, key, workers)], Ordering()).keys
        else:
            keys = record_keys([records], parse_keys(key))
        result = out if out is not None and is_direct else np.empty(records.shape, np.uint8)
        gather_sorted(Values.of_records([records]), keys, result, workers)
    if out is None or is_direct:
        return result
    out[:] = result
    return out


def _holds_records(array: object) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == 2 and array.dtype == np.uint8
