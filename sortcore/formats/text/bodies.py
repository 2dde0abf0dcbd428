"""The body of an input: its rows, without any header."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sortcore.buffers import PAGE, Bytes
from sortcore.formats.text.inputs import TextInput
from sortcore.formats.text.syntax import Syntax, Text
from sortcore.rows import Indices
from sortcore.sampling import sample_positions
from sortcore.storage.files import File

_PROBE_BYTES = 16 * PAGE


class Extent(NamedTuple):
    """Whole rows of a plain file."""

    file: File
    start: int
    stop: int
    first_line: int | None = 1


class Feed(NamedTuple):
    """The rows of an input that can be read only from its start."""

    text: TextInput
    start: int = 0
    first_line: int = 1


def body_of(text: TextInput, start: int = 0, first_line: int = 1) -> Extent | Feed:
    if text.file is None:
        return Feed(text, start, first_line)
    return Extent(text.file, min(start, text.file.size), text.file.size, first_line)


def cut_at_lines(whole: Extent, syntax: Syntax, n_bytes: int) -> Iterator[Extent]:
    """Cut text without quotes into stretches of whole lines, of at least `n_bytes` but the last."""
    file, start, end, line = whole
    while start < end:
        stop = min(start + n_bytes - 1, end)
        while stop < end:
            probe = file.read(stop, min(_PROBE_BYTES, end - stop)).tobytes()
            found = probe.find(syntax.terminator) + 1
            stop += found or len(probe)
            if found:
                break
        yield Extent(file, start, stop, line)
        start, line = stop, None


def lines_at(extents: Sequence[Extent], syntax: Syntax, n_places: int, window: int) -> Text:
    """Return the whole lines in some windows that are spread over the extents."""
    firsts = np.cumsum([0, *(extent.stop - extent.start for extent in extents)]).tolist()
    total = firsts[-1]
    window = max(1, total) if total <= n_places * window else window
    starts = sample_positions(-(-total // window), n_places) * window
    pieces: list[bytes] = []
    for extent, first, stop in zip(extents, firsts, firsts[1:], strict=False):
        low, high = np.searchsorted(starts, [first - window + 1, stop])
        for offset, data in _windows(extent, starts[low:high] - first + extent.start, window):
            piece = data.tobytes()
            begin = 0 if offset == extent.start else piece.find(syntax.terminator) + 1
            pieces.append(piece[begin : piece.rfind(syntax.terminator) + 1])
    joined = b"".join(pieces)
    return Text(np.frombuffer(joined, np.uint8), joined.count(syntax.terminator))


def _windows(extent: Extent, offsets: Indices, window: int) -> Iterator[tuple[int, Bytes]]:
    """Read the part of each window that lies within the extent."""
    is_inside = (offsets >= extent.start) & (offsets + window <= extent.stop)
    if len(inside := offsets[is_inside]):
        yield from zip(inside.tolist(), extent.file.read_many(inside, window), strict=True)
    for offset in offsets[~is_inside].tolist():
        start, stop = max(offset, extent.start), min(offset + window, extent.stop)
        yield start, extent.file.read(start, stop - start)
