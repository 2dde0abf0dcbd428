"""The kinds of record. A record depends only on its mode and its 128-bit number."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gensort._records import fill_ascii, fill_binary, fill_teragen, skew_keys
from sortcore.buffers import Bytes
from sortcore.errors import SortError

RECORD_SIZE = 100
KEY_SIZE = 10
PERIOD = 1 << 128  # Record numbers wrap around here.

Filler = Callable[[Bytes, int], None]  # Fills records, given the number of the first.


@dataclass(frozen=True)
class _Skewed:
    """Records whose keys begin with some of a prefix, which changes at each power of two."""

    fill_plain: Filler
    widths: bytes  # The 64 equally likely numbers of bits that are overwritten.

    def __call__(self, records: Bytes, start: int) -> None:
        self.fill_plain(records, start)
        while len(records):
            count = (1 << start.bit_length()) - start
            skew_keys(records[:count], start, self._prefix(start), self.widths)
            records, start = records[count:], (start + count) % PERIOD

    def _prefix(self, number: int) -> int:
        index = number.bit_length()
        if index % 64 > 60:  # gensort's own jumps, which are part of the data format.
            index += -index % 64
        source = np.empty((1, RECORD_SIZE), np.uint8)
        self.fill_plain(source, index)
        return int.from_bytes(source[0, :8].tobytes())


_FILLERS: dict[str, Filler] = {
    "binary": fill_binary,
    "ascii": fill_ascii,
    "skewed": _Skewed(fill_binary, bytes(bits if bits <= 48 else 0 for bits in range(64))),
    "skewed-ascii": _Skewed(fill_ascii, bytes([0, 8, 16, 24, 32, 40, 48, 0] * 8)),
    "teragen": fill_teragen,
}
MODES = tuple(_FILLERS)


def filler_of(mode: str) -> Filler:
    if mode not in _FILLERS:
        raise SortError(f"{mode!r} is not a kind of record. Choose from {', '.join(MODES)}.")
    return _FILLERS[mode]
