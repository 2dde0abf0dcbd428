"""Scratch space: one nameless file in each folder, so that even SIGKILL leaves nothing behind."""

import errno
import threading
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from sortcore.buffers import Bytes, allocate
from sortcore.errors import naming
from sortcore.storage import disk
from sortcore.storage._transfer import preallocate, punch_hole


class Store(Protocol):
    """Offsets, lengths and addresses are all multiples of the page size."""

    def write(self, offset: int, pages: Bytes) -> None: ...
    def read_into(self, offset: int, pages: Bytes) -> None: ...
    def free(self, offset: int, length: int) -> None: ...


class Extent(NamedTuple):
    store: Store
    offset: int


class MemoryStore:
    """Spare memory, which takes the place of the disk while it lasts."""

    def __init__(self, n_bytes: int) -> None:
        self._memory = allocate(n_bytes)
        self._used = 0

    def claim(self, length: int) -> Extent | None:
        if self._used + length > len(self._memory):
            return None
        self._used += length
        return Extent(self, self._used - length)

    def write(self, offset: int, pages: Bytes) -> None:
        self._memory[offset : offset + len(pages)] = pages

    def read_into(self, offset: int, pages: Bytes) -> None:
        pages[:] = self._memory[offset : offset + len(pages)]

    def free(self, offset: int, length: int) -> None:
        """The plan sets this memory aside until the sort ends."""


class _ScratchFile:
    def __init__(self, folder: str) -> None:
        from tempfile import TemporaryFile  # Slow to import, and most sorts need no scratch.

        self._name = f"{folder} (scratch)"
        with naming(self._name):
            self._file = TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        disk.set_direct(self._file.fileno(), True)
        self._end = self._allocated = self.used_bytes = 0
        self._lock = threading.Lock()

    def claim(self, length: int) -> Extent:
        offset, self._end = self._end, self._end + length
        with self._lock:
            self.used_bytes += length
        if self._end > self._allocated:
            # Preallocating stalls the writes in flight, so do it in steps of about 2%.
            ahead = self.used_bytes // 64 // length * length
            start, self._allocated = self._allocated, self._end + ahead
            preallocate(self._file.fileno(), start, self._allocated - start)
        return Extent(self, offset)

    def write(self, offset: int, pages: Bytes) -> None:
        with naming(self._name):
            disk.write_at(self._file.fileno(), offset, pages)

    def read_into(self, offset: int, pages: Bytes) -> None:
        with naming(self._name):
            if disk.read_at(self._file.fileno(), offset, pages, len(pages)) < len(pages):
                raise OSError(errno.EIO, "Data that was written is missing")

    def free(self, offset: int, length: int) -> None:
        punch_hole(self._file.fileno(), offset, length)
        with self._lock:
            self.used_bytes -= length

    def close(self) -> None:
        self._file.close()


class Scratch:
    """Hands out extents from each folder in turn. The files are made on first use."""

    def __init__(self, folders: Sequence[str]) -> None:
        self.folders = list(folders)
        self.peak_bytes = 0
        self._files: list[_ScratchFile] = []
        self._n_claims = 0

    def claim(self, length: int) -> Extent:
        turn = self._n_claims % len(self.folders)
        if turn == len(self._files):
            self._files.append(_ScratchFile(self.folders[turn]))
        self._n_claims += 1
        extent = self._files[turn].claim(length)
        self.peak_bytes = max(self.peak_bytes, sum(file.used_bytes for file in self._files))
        return extent

    def close(self) -> None:
        for file in self._files:
            file.close()
