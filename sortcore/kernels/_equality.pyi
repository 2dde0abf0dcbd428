import numpy as np
from numpy.typing import NDArray

from sortcore.keys._encoder import Encoder

def hash_words(encoder: Encoder) -> NDArray[np.uint64]: ...
def equal_words(
    first: Encoder, first_rows: NDArray[np.int64], second: Encoder, second_rows: NDArray[np.int64]
) -> NDArray[np.bool_]: ...
