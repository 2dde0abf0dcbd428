from enum import IntEnum

from sortcore.keys._values import Values
from sortcore.keys.layout import Piece

class Coding(IntEnum):
    PLAIN = 0
    FLOAT = 1
    TIME = 2
    NULL_FLAG = 3
    TEXT = 4

class Layout:
    is_one_word: bool
    def __init__(self, words: list[list[Piece]]) -> None: ...

class Encoder:
    layout: Layout
    sources: tuple[Values, ...]
    n_rows: int
    def __init__(self, layout: Layout, sources: tuple[Values, ...], n_rows: int) -> None: ...
