import numpy as np
from numpy.typing import NDArray

from sortcore.keys._encoder import Encoder

class Buckets:
    n_buckets: int
    encoder: Encoder
    row_bits: int
    def __init__(
        self, encoder: Encoder, splitters: Encoder, rows: NDArray[np.int64], per_range: int
    ) -> None: ...
    def is_one_key(self, bucket: int) -> bool: ...
