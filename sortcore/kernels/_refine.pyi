import numpy as np
from numpy.typing import NDArray

from sortcore.keys._encoder import Encoder

def sort_rows(encoder: Encoder, rows: NDArray[np.int64]) -> None: ...
