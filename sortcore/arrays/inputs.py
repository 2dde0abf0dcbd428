"""Recognises what the caller passed. pyarrow is imported only for Arrow data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sortcore.arrays.dataset import Dataset, Ordering
from sortcore.arrays.numpy_data import NumpyData
from sortcore.errors import SortError


def open_dataset(inputs: Sequence[Any], ordering: Ordering) -> Dataset:
    if all(isinstance(values, np.ndarray) for values in inputs):
        return NumpyData(inputs, ordering)
    if len({type(values) for values in inputs}) > 1:
        raise SortError("The inputs are of different kinds or types. Convert them all to one.")
    kind = type(inputs[0])
    if not hasattr(kind, "__arrow_c_stream__") and not hasattr(kind, "__arrow_c_array__"):
        raise SortError(
            f"A {kind.__name__} cannot be sorted here. Pass a NumPy array or Arrow data: "
            "np.array(values) or pyarrow.array(values) makes one."
        )
    from sortcore.arrays.arrow_data import open_arrow

    return open_arrow(inputs, ordering)
