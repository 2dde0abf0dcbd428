"""Reading ranges of a remote file in parallel."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pyarrow import NativeFile, fs

from sortcore.buffers import Bytes
from sortcore.errors import SortError
from sortcore.storage.files import File
from sortcore.storage.remote.store import Store
from sortcore.workers import Workers

# One connection to an object store carries a small share of what the network can.
_REQUEST_BYTES = 2 << 20
_REQUESTS_IN_FLIGHT = 16
_GAP_BYTES = 256 << 10  # Reading through a gap this long takes less than another request.
_MAX_SPAN_BYTES = 1 << 20  # Bounds the memory that such requests take.


class RemoteFile(File):
    def __init__(self, store: Store, info: fs.FileInfo) -> None:
        self.name = store.name_of(info.path)
        self.size = info.size
        self._store = store
        self._path = info.path
        self._version = _version(info)
        self._tag: bytes | None = None
        self._idle: list[NativeFile] = []  # Opening costs a request, so handles are used again.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_idle": []}

    def read_into(self, offset: int, buffer: Bytes) -> None:
        def read_range(start: int) -> None:
            target = buffer[start : start + _REQUEST_BYTES]
            with self._handle() as file:
                file.seek(offset + start)
                while len(target) and (count := file.readinto(target)):
                    target = target[count:]
            if len(target):
                raise self._changed()

        with Workers(_REQUESTS_IN_FLIGHT) as requests:
            requests.run(read_range, range(0, len(buffer), _REQUEST_BYTES))
        if offset + len(buffer) == self.size:
            self._idle.clear()

    def read_many(self, offsets: NDArray[np.int64], length: int) -> Bytes:
        rows = np.empty((len(offsets), length), np.uint8)

        def read_neighbours(indices: NDArray[np.int64]) -> None:
            start = int(offsets[indices[0]])
            n_bytes = int(offsets[indices[-1]]) + length - start
            data = np.frombuffer(file.read_at(n_bytes, start), np.uint8)
            if len(data) < n_bytes:
                raise self._changed()
            windows = np.lib.stride_tricks.sliding_window_view(data, length)
            rows[indices] = windows[offsets[indices] - start]

        with (
            self._store.explaining(self.name),
            self._open() as file,
            Workers(_REQUESTS_IN_FLIGHT) as requests,
        ):
            requests.run(read_neighbours, _neighbourhoods(offsets, length))
        return rows

    def check_unchanged(self) -> None:
        if _version(self._store.info(self._path)) != self._version:
            raise self._changed()
        with self._store.explaining(self.name):
            self._open().close()

    @contextmanager
    def _handle(self) -> Iterator[NativeFile]:
        with self._store.explaining(self.name):
            try:
                file = self._idle.pop()
            except IndexError:
                file = self._open()
            yield file
        self._idle.append(file)

    def _open(self) -> NativeFile:
        """Open the object, which must be the one that earlier reads saw."""
        file = self._store.files.open_input_file(self._path)
        tag = file.metadata().get("ETag")
        self._tag = self._tag or tag
        if tag != self._tag or file.size() != self.size:
            raise self._changed()
        return file

    def _changed(self) -> SortError:
        return SortError(f"{self.name}: the object changed while it was being read. Try again.")


def _version(info: fs.FileInfo) -> tuple[int | None, int]:
    # A listing gives milliseconds, and a look at one object whole seconds.
    return info.size, (info.mtime_ns or 0) // 10**9


def _neighbourhoods(offsets: NDArray[np.int64], length: int) -> list[NDArray[np.int64]]:
    """Group the indices of the offsets that one request should fetch together."""
    order = np.argsort(offsets)
    rising = offsets[order]
    is_cut = (np.diff(rising) > length + _GAP_BYTES) | (np.diff(rising // _MAX_SPAN_BYTES) > 0)
    return np.split(order, np.flatnonzero(is_cut) + 1) if len(order) else []
