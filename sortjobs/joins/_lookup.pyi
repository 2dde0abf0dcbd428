import numpy as np
from numpy.typing import NDArray

from sortcore.buffers import Bytes

def build(hashes: NDArray[np.uint64]) -> Bytes | None: ...
def find(table: Bytes, hashes: NDArray[np.uint64]) -> NDArray[np.int64]: ...
