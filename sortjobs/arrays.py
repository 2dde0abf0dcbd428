"""Between NumPy and Arrow without copies. pyarrow's own calls would first import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Return an Arrow array of numbers or booleans."""
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(array: pa.Array, dtype: type) -> NDArray[Any]:
    """Return the values of an array that has no nulls, and whose type is `dtype`."""
    data = array.buffers()[1] or b""
    if dtype is bool:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
        return bits[array.offset : array.offset + len(array)].view(bool)
    return np.frombuffer(data, dtype, array.offset + len(array))[array.offset :]


def binary_array(offsets: NDArray[Any], data: Any) -> pa.Array:
    """Return the array whose value i is `data[offsets[i] : offsets[i + 1]]`."""
    if offsets[-1] >= 2**31:
        raise OverflowError("A batch of text must be under 2 GiB.")
    buffers = [None, pa.py_buffer(offsets.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, buffers)


def batch_of(**columns: pa.Array) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays(list(columns.values()), list(columns))
