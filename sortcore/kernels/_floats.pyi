from typing import Any

from numpy.typing import NDArray

def restore_ties(
    floats: NDArray[Any], result: NDArray[Any], infinity: int, descending: bool
) -> None: ...
def copy_floats(floats: NDArray[Any], result: NDArray[Any], infinity: int) -> bool: ...
