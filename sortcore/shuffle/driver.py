"""The shuffle driver: takes a source to a sink, on an engine."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sortcore.rows import Batch, Selection, Source, Supply
from sortcore.shuffle.engine import Engine, plan_for
from sortcore.shuffle.merger import merge_sources
from sortcore.shuffle.partitioner import sample_parts
from sortcore.shuffle.ranges import set_aside
from sortcore.shuffle.result import SortResult
from sortcore.shuffle.sink import Sink
from sortcore.workspace import Workspace


def shuffle(
    source: Supply[Batch], sink: Sink[Batch], engine: Engine, workspace: Workspace
) -> SortResult:
    """Sort `source` into `sink`. A sink of several parts with no partitioner gets a sampled one."""
    if _needs_splitters(sink):
        if not source.can_sample:
            source = _spool(source, workspace)
        sink.partitioner = sample_parts(source, len(sink.names), workspace)
    result = engine.sort(source, sink, workspace)
    sink.output.check_size(result.bytes)
    return complete(result, workspace)


def merge(
    whole: Supply[Batch], sources: Sequence[Source[Batch]], sink: Sink[Batch], workspace: Workspace
) -> SortResult:
    """Merge sorted `sources` into `sink`. `whole` is all of them joined, for sampling."""
    reason = f"the {len(sources):,} inputs are already sorted"
    plan = replace(plan_for(whole, workspace).streaming(), reason=reason)
    workspace.check_space(0, sink.output.folder, whole.output_bytes)
    merged: Iterator[Selection[Batch]] = merge_sources(whole.rows, sources, plan, workspace)
    if _needs_splitters(sink):
        if not whole.can_sample:
            whole = set_aside(whole.rows, merged, plan, workspace)
            merged = whole.stream(plan.block_bytes, Selection.all_of, workspace)
        sink.partitioner = sample_parts(whole, len(sink.names), workspace)
    parts = range(len(sink.names))
    return complete(sink.write(whole.rows, merged, parts, plan, workspace), workspace)


def _needs_splitters(sink: Sink[Batch]) -> bool:
    return len(sink.names) > 1 and sink.partitioner is None


def _spool(source: Supply[Batch], workspace: Workspace) -> Source[Batch]:
    """Copy a stream to scratch, where it can be sampled."""
    plan = plan_for(source, workspace)
    selections = source.stream(plan.block_bytes, Selection.all_of, workspace)
    return set_aside(source.rows, selections, plan, workspace)


def complete(result: SortResult, workspace: Workspace) -> SortResult:
    timeline = workspace.timeline
    return replace(
        result,
        rows=sum(result.part_rows),
        tasks=timeline.records,
        counters=dict(timeline.counters),
    )
