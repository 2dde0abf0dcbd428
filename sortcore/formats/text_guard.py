"""Keeps ordinary text from being cut into records, which would scramble its lines."""

import codecs
import re

import numpy as np

from sortcore.buffers import Bytes
from sortcore.errors import SortError

HEAD_BYTES = 1 << 12
_NEWLINE = ord("\n")
# Random bytes hold one of these every tenth byte, and text holds none.
_CONTROL = re.compile(rb"[\x00-\x06\x0e-\x19\x1c-\x1f]")


def is_text(head: Bytes) -> bool:
    data = head.tobytes()
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
        return b"\n" in data and not _CONTROL.search(data) and "\ufffd".encode() not in data[:-3]
    looks_like_lines = b"\n" in data or "\ufffd" not in data.decode(errors="replace")[:-1]
    return bool(data) and looks_like_lines and not _CONTROL.search(data)


def check_head(head: Bytes, record_size: int, name: str) -> None:
    """Refuse text unless each of its first lines is one record, as in gensort's ASCII records."""
    line_ends = np.flatnonzero(head == _NEWLINE) + 1
    record_ends = np.arange(record_size, len(head) + 1, record_size)
    if not len(line_ends) or not np.array_equal(line_ends, record_ends):
        raise _refusal(record_size, name)


def check_line_ends(records: Bytes, name: str) -> None:
    if not (records[:, -1] == _NEWLINE).all():
        raise _refusal(records.shape[1], name)


def _refusal(record_size: int, name: str) -> SortError:
    return SortError(
        f"{name}: this is text, and its lines are not {record_size}-byte records. Use --format "
        "lines to treat it as lines, or --format records if it really holds fixed-size records."
    )
