"""Lets libraries that expect a Python file read a `File`."""

import io
from typing import Any

import numpy as np

from sortcore.storage.files import File


class FileReader(io.RawIOBase):
    def __init__(self, file: File) -> None:
        self._file = file
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        target = np.frombuffer(buffer, np.uint8)[: max(0, self._file.size - self._position)]
        if len(target):
            self._file.read_into(self._position, target)
        self._position += len(target)
        return len(target)

    def read_buffer(self, n_bytes: int) -> Any:
        """pyarrow prefers this to `read`, which would copy the bytes twice."""
        import pyarrow as pa

        buffer = pa.allocate_buffer(max(0, min(n_bytes, self._file.size - self._position)))
        self.readinto(buffer)
        return buffer
