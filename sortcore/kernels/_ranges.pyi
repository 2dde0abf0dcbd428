import numpy as np
from numpy.typing import NDArray

from sortcore.keys._encoder import Encoder

class RangeTable:
    def __init__(self, splitters: Encoder, rows: NDArray[np.int64]) -> None: ...
    def classify(self, encoder: Encoder, start: int, stop: int) -> NDArray[np.uint32]: ...

def group(
    ranges: NDArray[np.uint32], n_ranges: int
) -> tuple[NDArray[np.int64], NDArray[np.int64]]: ...
