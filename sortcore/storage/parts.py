"""Writing one part after another, without a pause between them."""

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from typing import Self

from sortcore.buffers import BufferPool, Bytes
from sortcore.storage.outputs import Output
from sortcore.storage.writers import Writer
from sortcore.timeline import Timeline
from sortcore.workers import Workers


class PartWriters:
    """Each part is completed while the next is written. All are durable when the block ends."""

    def __init__(self, output: Output, timeline: Timeline) -> None:
        self._output = output
        self._timeline = timeline
        self._pool = _OneSizePool()
        self._thread = Workers(1)
        self._completing: Future[None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._thread:
            if self._completing:
                # Even after an error, nothing may be writing when the output is cleaned up.
                error = self._completing.exception()
                if error and error_type is None:
                    raise error

    @contextmanager
    def create(self, part: str) -> Iterator[Writer]:
        with ExitStack() as stack:
            writer = stack.enter_context(self._output.create(self._timeline, part))
            writer.pool = self._pool
            yield writer
            if self._completing:
                self._completing.result()
            self._completing = self._thread.submit(stack.pop_all().close)


class _OneSizePool(BufferPool):
    """The short blocks at the ends of parts would make a plain pool drop its buffers."""

    _largest = 0

    def take(self, n_bytes: int) -> Bytes:
        self._largest = max(self._largest, n_bytes)
        return super().take(self._largest)[:n_bytes]
