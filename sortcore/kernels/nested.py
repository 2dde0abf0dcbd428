"""Gathers structs, lists and maps, by gathering the flat arrays that they are made of."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sortcore.errors import SortError
from sortcore.kernels.order import Rows

Take = Callable[[Rows], pa.Array]
Prepare = Callable[[Sequence[pa.Array]], Take]

LISTS = (pa.ListType, pa.LargeListType, pa.MapType)


class BatchOverflowError(SortError):
    """The rows hold more than one batch's 32-bit offsets can address."""


def can_take_apart(data_type: pa.DataType) -> bool:
    """A dictionary may change its type as it is gathered, which its parent could not follow."""
    return isinstance(data_type, (pa.StructType, *LISTS)) and "dictionary<" not in str(data_type)


def prepare_nested(arrays: Sequence[pa.Array], prepare: Prepare) -> Take:
    """`prepare` serves the children."""
    data_type = arrays[0].type
    validity = None
    if any(array.null_count for array in arrays):
        validity = np.concatenate([_validity(array) for array in arrays])
    prepare_parts = _prepare_list if isinstance(data_type, LISTS) else _prepare_struct
    take_parts = prepare_parts(arrays, prepare)

    def take(order: Rows) -> pa.Array:
        valid = None if validity is None else validity[order]
        bitmap = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
        buffers, children = take_parts(order, valid)
        return pa.Array.from_buffers(data_type, len(order), [bitmap, *buffers], children=children)

    return take


_Flags = NDArray[np.uint8] | None
_TakeParts = Callable[[Rows, _Flags], tuple[list[pa.Buffer], list[pa.Array]]]


def _prepare_struct(arrays: Sequence[pa.Array], prepare: Prepare) -> _TakeParts:
    places = range(arrays[0].type.num_fields)
    takes = [prepare([array.field(place) for array in arrays]) for place in places]
    return lambda order, _: ([], [take(order) for take in takes])


def _prepare_list(arrays: Sequence[pa.Array], prepare: Prepare) -> _TakeParts:
    dtype = np.int64 if pa.types.is_large_list(arrays[0].type) else np.int32
    starts = np.zeros(sum(map(len, arrays)) + 1, np.int64)  # Numbered through all the items.
    items, row = [], 0
    for array in arrays:
        own: NDArray[Any] = np.zeros(1, dtype)
        if len(array):
            own = np.frombuffer(array.buffers()[1], dtype)[array.offset :][: len(array) + 1]
        starts[row : row + len(own)] = own + (starts[row] - own[0])
        items.append(array.values[own[0] : own[-1]])
        row += len(array)
    take_items = prepare(items)

    def take(order: Rows, valid: _Flags) -> tuple[list[pa.Buffer], list[pa.Array]]:
        firsts = starts.take(order)
        lengths = starts[1:].take(order) - firsts
        if valid is not None:  # A null may have items under it, which Parquet would refuse.
            lengths *= valid
        offsets = np.concatenate([[0], np.cumsum(lengths)])
        if offsets[-1] > np.iinfo(dtype).max:
            raise BatchOverflowError("The rows hold over 2^31 items. Cast them to large_list.")
        inner = np.repeat(firsts - offsets[:-1], lengths) + np.arange(offsets[-1])
        return [pa.py_buffer(offsets.astype(dtype))], [take_items(inner)]

    return take


def _validity(array: pa.Array) -> NDArray[np.uint8]:
    if not array.null_count:
        return np.ones(len(array), np.uint8)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[array.offset // 8 :]
    first = array.offset % 8
    return np.unpackbits(bits, count=first + len(array), bitorder="little")[first:]
