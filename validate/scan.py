"""Summarising files in parallel, with flat memory, on this machine or on an engine's nodes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from operator import itemgetter

from sortcore.buffers import BufferPool
from sortcore.rows import Batch, Source, Split
from sortcore.shuffle.engine import Engine, LocalEngine
from sortcore.workspace import IO_THREADS, Workspace
from valsort.summary import Summarizer, Summary

_SPLITS_PER_TASK = 64  # Enough work to be worth sending to another node.


def summarize_sources(
    sources: Sequence[Source[Batch]],
    summarizer: Summarizer[Batch],
    engine: Engine | None,
    workspace: Workspace,
) -> list[Summary]:
    """Return the summary of each source."""
    cost = 2 * workspace.block_bytes
    splits = ((idx, split) for idx, source in enumerate(sources) for split in source.splits(cost))
    has_streams = any(source.size is None for source in sources)
    if engine is None or isinstance(engine, LocalEngine) or has_streams:
        results: Iterable[list[tuple[int, Summary]]] = [
            summarize_splits(summarizer, splits, workspace)
        ]
    else:
        tasks = iter(lambda: list(islice(splits, _SPLITS_PER_TASK)), [])
        results = engine.run(partial(summarize_splits, summarizer), tasks, workspace)
    summaries = dict(_combine_each(summarizer, (pair for pairs in results for pair in pairs)))
    return [summaries.get(idx, Summary()) for idx in range(len(sources))]


def summarize_splits(
    summarizer: Summarizer[Batch], splits: Iterable[tuple[int, Split[Batch]]], workspace: Workspace
) -> list[tuple[int, Summary]]:
    """Take splits in order, each with its source's number, and return a summary per source."""
    pool, timeline = BufferPool(), workspace.timeline

    def read(numbered: tuple[int, Split[Batch]]) -> tuple[int, Split[Batch], object]:
        source_idx, split = numbered
        with timeline.task("read") as task:
            raw = split.read(pool)
            task.bytes = getattr(raw, "nbytes", 0)
        return source_idx, split, raw

    def summarize(loaded: tuple[int, Split[Batch], object]) -> tuple[int, Summary]:
        source_idx, split, raw = loaded
        with timeline.task("validate") as task:
            batch = split.decode(raw)
            task.rows, task.bytes = len(batch), batch.nbytes
            return source_idx, summarizer.summarize(batch)

    reads = workspace.io.stream(read, splits, ahead=IO_THREADS)
    return list(_combine_each(summarizer, workspace.workers.stream(summarize, reads)))


def _combine_each(
    summarizer: Summarizer[Batch], numbered: Iterable[tuple[int, Summary]]
) -> Iterator[tuple[int, Summary]]:
    for source_idx, group in groupby(numbered, itemgetter(0)):
        yield source_idx, summarizer.combine(summary for _, summary in group)
