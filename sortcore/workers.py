"""Threads for kernels and system calls, which release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """The threads of one operation. None outlives the `with` block, so `fork` is safe.

    Tasks are short, which lets Ctrl-C through, and never wait for other tasks of the same pool.
    """

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._pool = ThreadPoolExecutor(threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Drop the tasks that have not started, and wait for the others."""
        self._pool.shutdown(cancel_futures=True)

    def submit(self, task: Callable[[], Result]) -> Future[Result]:
        return self._pool.submit(task)

    def run(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Return `[task(item) for item in items]`, computed in parallel."""
        items = list(items)
        if self.threads == 1 or len(items) == 1:
            return [task(item) for item in items]
        return list(self._pool.map(task, items))

    def stream(
        self, task: Callable[[Item], Result], items: Iterable[Item], ahead: int | None = None
    ) -> Iterator[Result]:
        """Yield `task(item)` in order, with at most `ahead` results started and not yet yielded."""
        ahead = ahead or self.threads + 1
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(self._pool.submit(task, item))
            del item
            if len(started) >= ahead:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
