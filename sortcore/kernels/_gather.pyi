import numpy as np
from numpy.typing import NDArray

from sortcore.buffers import Bytes
from sortcore.keys._values import Values

def gather_fixed(values: Values, order: NDArray[np.int64], out: Bytes) -> None: ...
