"""Cuts a kernel's work into tasks, and runs them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import wait
from math import inf
from typing import TypeVar

from sortcore.workers import Workers

Item = TypeVar("Item")


def share(workers: Workers, task: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Call `task` with each item, in the calling thread and in all the workers but one.

    `Workers.run` wakes the caller after each task. With tasks of a millisecond, that often leaves
    two threads taking turns on one processor.
    """
    waiting = deque(items)

    def work() -> None:
        try:
            for item in _drain(waiting):
                task(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop too.

    helpers = [workers.submit(work) for _ in range(min(workers.threads, len(waiting)) - 1)]
    try:
        work()
    finally:
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()


def runs_of(sizes: list[int], target: int, alone_above: float = inf) -> Iterator[range]:
    """Group neighbours until their sizes add up to `target`. Groups of size 0 are left out."""
    start = total = 0
    for index, size in enumerate(sizes):
        if size > alone_above:
            if total:
                yield range(start, index)
            start, total = index, 0
        total += size
        if total >= target or size > alone_above:
            yield range(start, index + 1)
            start, total = index + 1, 0
    if total:
        yield range(start, len(sizes))


def _drain(waiting: deque[Item]) -> Iterator[Item]:
    while True:
        try:
            yield waiting.popleft()
        except IndexError:
            return
