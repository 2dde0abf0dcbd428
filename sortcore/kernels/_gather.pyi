from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sortcore.buffers import Bytes
from sortcore.keys._values import Values

_Buffer = TypeVar("_Buffer")

def gather_fixed(values: Values, order: NDArray[np.int64], out: Bytes) -> None: ...
def gather_text(
    values: Values, order: NDArray[np.int64], allocate: Callable[[int], _Buffer]
) -> tuple[NDArray[np.int64], _Buffer]: ...
def gather_validity(values: Values, order: NDArray[np.int64]) -> NDArray[np.bool_]: ...
