"""Hashes of Arrow rows. They depend on the values alone, not on how batches hold them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sortcore.kernels.equality import hash_keys
from sortcore.keys import Field, record_keys
from sortcore.keys.arrow import Column, arrow_keys, kind_of

Hashes = NDArray[np.uint64]

_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


def hash_rows(columns: Iterable[pa.Array], n_rows: int) -> Hashes:
    hashes = np.ones(n_rows, np.uint64)
    for column in columns:
        hashes = _mix(hashes + _hash_values(column))
    return hashes


def _mix(words: Hashes) -> Hashes:
    return hash_keys(record_keys([words.view(np.uint8).reshape(-1, 8)], [Field(0, 8)]))


def _hash_values(array: pa.Array) -> Hashes:
    data_type = array.type
    if isinstance(data_type, pa.BaseExtensionType):
        return _hash_values(array.storage)
    if pa.types.is_dictionary(data_type):
        return _hash_values(array.dictionary_decode())
    if isinstance(data_type, pa.MapType):
        return _hash_values(array.view(pa.list_(data_type.field(0))))
    if isinstance(data_type, _LISTS):
        hashes = _hash_lists(array)
    elif pa.types.is_struct(data_type):
        hashes = hash_rows(array.flatten(), len(array))
    else:
        hashes = hash_keys(arrow_keys([pa.record_batch([_as_key(array)], [""])], [Column(0)]))
    if array.null_count:
        hashes[array.is_null().to_numpy(zero_copy_only=False)] = 0
    return hashes


def _as_key(array: pa.Array) -> pa.Array:
    kind = kind_of(array.type)
    if kind == "float":  # As keys, 0.0 and -0.0 would be the same.
        return array.view(f"int{array.type.bit_width}")
    if kind or pa.types.is_null(array.type):
        return array
    return pa.array(map(repr, array.to_pylist()), pa.large_string())  # Unions and intervals.


def _hash_lists(array: pa.Array) -> Hashes:
    lengths = np.nan_to_num(array.value_lengths().to_numpy(zero_copy_only=False)).astype(np.int64)
    stops = np.cumsum(lengths)
    items = _hash_values(array.flatten())
    places = np.arange(1, len(items) + 1) - np.repeat(stops - lengths, lengths)
    totals = np.zeros(len(items) + 1, np.uint64)
    np.cumsum(_mix(items + _mix(places.astype(np.uint64))), out=totals[1:])
    hashes: Hashes = totals[stops] - totals[stops - lengths] + np.uint64(1)
    return hashes
