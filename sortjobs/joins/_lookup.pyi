import numpy as np
from numpy.typing import NDArray

from sortcore.buffers import Bytes

def build(hashes: NDArray[np.uint64]) -> tuple[Bytes, NDArray[np.uint32], int]: ...
def find(table: Bytes, hashes: NDArray[np.uint64]) -> NDArray[np.int64]: ...
