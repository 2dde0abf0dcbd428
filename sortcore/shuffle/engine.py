"""An engine decides where tasks run and where pieces wait. The local one needs nothing started."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Self, TypeVar

from sortcore.rows import Batch, Supply
from sortcore.shuffle.plan import Plan, check_row_fits, make_plan
from sortcore.shuffle.result import SortResult
from sortcore.shuffle.sink import Sink
from sortcore.shuffle.sorter import Sorter
from sortcore.timeline import NODE
from sortcore.workspace import FIRST_THREADS, Workspace

Item = TypeVar("Item")
Result = TypeVar("Result")

_RECORD_COST_PER_THREAD = 128_000_000  # About 40 ms of work, and 8 to 30 times its buffers.


class Engine(ABC):
    """`workspace` is the caller's. It gives the limits for each node, and collects task records."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        """Stop whatever the engine started."""

    @abstractmethod
    def run(
        self, task: Callable[[Item, Workspace], Result], items: Iterable[Item], workspace: Workspace
    ) -> Iterator[Result]:
        """Yield `task(item, the node's workspace)` in order. A task may be run more than once.

        A node runs one task at a time, so a task should use all of that workspace's workers.
        """

    @abstractmethod
    def on_every_node(self, task: Callable[[], Result]) -> dict[str, Result]:
        """Run `task` once on each node, and return the results by node name."""

    @abstractmethod
    def sort(self, source: Supply[Batch], sink: Sink[Batch], workspace: Workspace) -> SortResult:
        """Bring each part's rows together, sort them and hand them to the sink."""


class LocalEngine(Engine):
    def run(
        self, task: Callable[[Item, Workspace], Result], items: Iterable[Item], workspace: Workspace
    ) -> Iterator[Result]:
        return (task(item, workspace) for item in items)

    def on_every_node(self, task: Callable[[], Result]) -> dict[str, Result]:
        return {NODE: task()}

    def sort(self, source: Supply[Batch], sink: Sink[Batch], workspace: Workspace) -> SortResult:
        plan = plan_for(source, workspace)
        if not source.is_in_scratch:  # Such a source gives back the space that the sort takes.
            workspace.check_space(plan.scratch_bytes, sink.output.folder, source.output_bytes)
        sorter = Sorter(source.rows, plan, workspace)
        parts = range(len(sink.names))
        result = sink.write(source.rows, sorter.sort(source), parts, plan, workspace)
        result.range_rows = sorter.range_rows
        return result


def plan_for(source: Supply[Batch], workspace: Workspace) -> Plan:
    """Plan a sort on this node, and leave idle the threads that would only take memory."""
    check_row_fits(source.rows.widest_bytes, workspace.memory)
    workers = workspace.workers
    if widest := source.rows.widest_bytes:  # Each thread holds rows, and a block is at least one.
        workers.threads = min(workers.threads, workspace.memory // 8 // widest)
        if source.size:
            useful = max(FIRST_THREADS, source.size.cost // _RECORD_COST_PER_THREAD)
            workers.threads = min(workers.threads, useful)
    return make_plan(
        source.size,
        int(workspace.memory * (1 - source.memory_share)),
        workers.threads,
        can_sample=source.can_sample,
        widest_bytes=source.rows.widest_bytes,
    )
