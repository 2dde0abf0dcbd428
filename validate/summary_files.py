"""The 280-byte summaries that `valsort -o` writes and `valsort -s` reads."""

import struct

import numpy as np

from valsort.summary import Summary

# Five 128-bit numbers, each as its high and then its low half; then the first and last records.
_LAYOUT = struct.Struct("<10Q100s100s")
SUMMARY_BYTES = _LAYOUT.size


def pack_summary(summary: Summary) -> bytes:
    """Pack the summary of one or more 100-byte records."""
    numbers = (
        summary.first_unordered or 0,
        summary.unordered,
        summary.records,
        summary.duplicate_keys,
        summary.checksum,
    )
    halves = (half for number in numbers for half in divmod(number % (1 << 128), 1 << 64))
    return _LAYOUT.pack(*halves, summary.first.tobytes(), summary.last.tobytes())


def unpack_summary(data: bytes) -> Summary:
    *halves, first, last = _LAYOUT.unpack(data)
    first_unordered, unordered, records, duplicate_keys, checksum = (
        high << 64 | low for high, low in zip(halves[::2], halves[1::2], strict=True)
    )
    return Summary(
        records,
        checksum,
        duplicate_keys,
        unordered,
        first_unordered or None,
        first=np.frombuffer(first, np.uint8).reshape(1, -1),
        last=np.frombuffer(last, np.uint8).reshape(1, -1),
    )
