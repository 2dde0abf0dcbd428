import numpy as np
from numpy.typing import NDArray

from sortcore.kernels._buckets import Buckets

class Split:
    buckets: Buckets
    tags: NDArray[np.int64]
    starts: NDArray[np.int64]
    stops: NDArray[np.int64]
    offsets: NDArray[np.uint32]
    def __init__(
        self,
        buckets: Buckets,
        tags: NDArray[np.int64],
        starts: NDArray[np.int64],
        stops: NDArray[np.int64],
        retag: bool,
    ) -> None: ...
    def split_windows(self, first: int, stop: int) -> None: ...
    def bucket_sizes(self) -> NDArray[np.int64]: ...
    def sort_buckets(self, first: int, sizes: list[int], order: NDArray[np.int64]) -> None: ...
    def copy_rows(self, bucket: int, first: int, stop: int, rows: NDArray[np.int64]) -> None: ...
