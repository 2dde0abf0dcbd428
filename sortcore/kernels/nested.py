"""Gathers structs, lists and maps, by gathering the flat arrays that they are made of."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sortcore.errors import SortError
from sortcore.kernels.order import Rows
from sortcore.keys.arrow import kind_of

Take = Callable[[Rows], pa.Array]
Prepare = Callable[[Sequence[pa.Array]], Take]
_TakeItems = Callable[[Rows], tuple[Rows, pa.Array]]  # The offsets of some lists, and their items.

LISTS = (pa.ListType, pa.LargeListType, pa.MapType)  # Those that have offsets.


class BatchOverflowError(SortError):
    """The rows hold more than one batch's 32-bit offsets can address."""


def can_take_apart(data_type: pa.DataType) -> bool:
    """A dictionary may change its type as it is gathered, which its parent could not follow."""
    is_nested = isinstance(data_type, (*LISTS, pa.FixedSizeListType, pa.StructType))
    return is_nested and "dictionary<" not in str(data_type)


def prepare_nested(arrays: Sequence[pa.Array], prepare: Prepare) -> Take:
    """`prepare` serves the children."""
    data_type = arrays[0].type
    has_nulls = any(array.null_count for array in arrays)
    validity = np.concatenate([_validity(array) for array in arrays]) if has_nulls else None

    def assemble(order: Rows, buffers: list[pa.Buffer], children: list[pa.Array]) -> pa.Array:
        bitmap = None if validity is None else to_bitmap(validity[order])
        return pa.Array.from_buffers(data_type, len(order), [bitmap, *buffers], children=children)

    if pa.types.is_struct(data_type):
        places = range(data_type.num_fields)
        takes = [prepare([array.field(place) for array in arrays]) for place in places]
        return lambda order: assemble(order, [], [take(order) for take in takes])

    item_type = data_type.field(0).type
    is_plain = kind_of(item_type) not in (None, "text") and item_type.bit_width >= 8
    is_plain = is_plain and not any(array.values.null_count for array in arrays)
    take_items = (_prepare_as_bytes if is_plain else _prepare_items)(arrays, prepare)
    dtype = np.int64 if pa.types.is_large_list(data_type) else np.int32

    def take_lists(order: Rows) -> pa.Array:
        offsets, items = take_items(order)
        if not isinstance(data_type, LISTS):
            return assemble(order, [], [items])
        if len(items) > np.iinfo(dtype).max:
            raise BatchOverflowError("The rows hold over 2^31 items. Cast them to large_list.")
        return assemble(order, [pa.py_buffer(offsets.astype(dtype))], [items])

    return take_lists


def to_bitmap(flags: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _prepare_as_bytes(arrays: Sequence[pa.Array], prepare: Prepare) -> _TakeItems:
    """A list of numbers is copied whole, as a string of bytes."""
    item_type = arrays[0].type.value_type
    width = item_type.bit_width // 8

    def as_bytes(array: pa.Array) -> pa.Array:
        offsets = (_offsets(array) + array.values.offset) * width
        data = array.values.buffers()[1] or pa.py_buffer(b"")
        buffers = [
            to_bitmap(_has_items(array)) if array.null_count else None,
            pa.py_buffer(offsets),
        ]
        return pa.Array.from_buffers(pa.large_binary(), len(array), [*buffers, data])

    take_bytes = prepare(list(map(as_bytes, arrays)))

    def take(order: Rows) -> tuple[Rows, pa.Array]:
        _, ends, data = take_bytes(order).buffers()
        offsets = np.frombuffer(ends, np.int64) // width
        return offsets, pa.Array.from_buffers(item_type, offsets[-1], [None, data])

    return take


def _prepare_items(arrays: Sequence[pa.Array], prepare: Prepare) -> _TakeItems:
    bounds = np.empty((sum(map(len, arrays)), 2), np.int64)  # Each list's first item, and count.
    items, row, n_items = [], 0, 0
    for array in arrays:
        offsets = _offsets(array)
        bounds[row : row + len(array), 0] = offsets[:-1] + (n_items - offsets[0])
        bounds[row : row + len(array), 1] = np.diff(offsets) * _has_items(array)
        items.append(array.values[offsets[0] : offsets[-1]])
        row, n_items = row + len(array), n_items + len(items[-1])
    take_items = prepare(items)

    def take(order: Rows) -> tuple[Rows, pa.Array]:
        firsts, counts = bounds.take(order, axis=0).T
        offsets = np.concatenate([[0], np.cumsum(counts)])
        places = np.repeat(firsts - offsets[:-1], counts)
        places += np.arange(len(places))
        return offsets, take_items(places)

    return take


def _offsets(lists: pa.Array) -> Rows:
    """Return where each list starts in `lists.values`, and where the last one ends."""
    if not isinstance(lists.type, LISTS):
        return np.arange(lists.offset, lists.offset + len(lists) + 1) * int(lists.type.list_size)
    if not len(lists):
        return np.zeros(1, np.int64)
    dtype = np.int64 if pa.types.is_large_list(lists.type) else np.int32
    stored: Rows = np.frombuffer(lists.buffers()[1], dtype, lists.offset + len(lists) + 1)
    return stored[lists.offset :].astype(np.int64)


def _has_items(lists: pa.Array) -> NDArray[np.bool_]:
    """Parquet refuses items under a null, unless all lists have one size."""
    return _validity(lists) if isinstance(lists.type, LISTS) else np.ones(len(lists), bool)


def _validity(array: pa.Array) -> NDArray[np.bool_]:
    if not array.null_count:
        return np.ones(len(array), bool)
    first_byte, first = divmod(array.offset, 8)
    bits = np.frombuffer(array.buffers()[0], np.uint8)[first_byte:]
    return np.unpackbits(bits, count=first + len(array), bitorder="little")[first:].view(bool)
