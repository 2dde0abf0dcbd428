from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from sortcore.buffers import Bytes
from sortcore.formats.text.syntax import Rule, Syntax

class Reading(IntEnum):
    DATE = 0
    DATE_DMY = 1
    DATE_MDY = 2
    DATE_YMD = 3
    BYTES = 4
    TEXT = 5
    LEADING_NUMBER = 6
    NUMBER = 7
    NOTHING = 8

def key_room(n_rules: int, n_bytes: int, n_rows: int) -> int: ...
def scan(
    syntax: Syntax,
    rules: Sequence[Rule],
    text: Bytes,
    spans: NDArray[np.uint32],
    key_offsets: NDArray[np.uint32],
    keys: Bytes,
    is_lenient: bool,
) -> tuple[int, int, int, int, int]: ...
def encode_values(
    rule: Rule, offsets: NDArray[np.int32], data: Bytes, key_offsets: NDArray[np.int32], keys: Bytes
) -> int: ...
