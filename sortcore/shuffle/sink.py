"""Where sorted rows go: one file, or parts that are cut from them as they pass."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic

import numpy as np
from numpy.typing import NDArray

from sortcore.rows import Batch, Format, Rows, Selection, Writing
from sortcore.shuffle.partitioner import Partitioner
from sortcore.shuffle.plan import Plan
from sortcore.shuffle.result import SortResult
from sortcore.storage.outputs import Output
from sortcore.storage.parts import PartWriters
from sortcore.workspace import Workspace

Reduce = Callable[[Iterator[Selection[Batch]], int, Workspace], Iterator[Selection[Batch]]]


@dataclass
class Sink(Generic[Batch]):
    output: Output
    format: Writing[Batch]
    names: list[str]  # Of the parts. A single file is one part with an empty name.
    partitioner: Partitioner[Batch] | None = None  # Needed for more than one part.
    reduce: Reduce[Batch] | None = None  # Takes the rows and number of a part, and replaces them.

    def write(
        self,
        rows: Rows[Batch],
        selections: Iterator[Selection[Batch]],
        parts: range,
        plan: Plan,
        workspace: Workspace,
    ) -> SortResult:
        """Write `parts`, given all of their rows in order."""
        numbered = self._with_part_numbers(rows, selections, parts.start)
        upcoming = next(numbered, None)
        part_rows: list[int] = []
        n_bytes = 0

        def rows_of(part: int) -> Iterator[Selection[Batch]]:
            nonlocal upcoming
            while upcoming and upcoming[0] == part:
                part_rows[-1] += len(upcoming[1].order)
                yield upcoming[1]
                upcoming = next(numbered, None)

        with PartWriters(self.output, workspace.timeline) as writers:
            for part in parts:
                part_rows.append(0)
                given = rows_of(part)
                with writers.create(self.names[part]) as writer:
                    reduced = self.reduce(given, part, workspace) if self.reduce else given
                    self.format.write(reduced, writer, workspace)
                    for _ in given:  # A reducer may stop early.
                        pass
                n_bytes += writer.n_bytes
        if upcoming:
            raise RuntimeError("Parts do not follow the order of the keys.")
        return SortResult(plan, part_rows, n_bytes, peak_scratch_bytes=workspace.scratch.peak_bytes)

    def _with_part_numbers(
        self, rows: Rows[Batch], selections: Iterator[Selection[Batch]], part: int
    ) -> Iterator[tuple[int, Selection[Batch]]]:
        for selection in selections:
            if not len(selection.order):
                continue
            partitioner = self.partitioner
            if partitioner is None or partitioner.ranges(rows.take(selection.slice(-1)))[0] == part:
                yield part, selection
                continue
            numbers = _part_numbers(rows, selection, partitioner)
            starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist()]
            for start, stop in zip(starts, [*starts[1:], None], strict=True):
                part = int(numbers[start])
                yield part, selection.slice(start, stop)


@dataclass
class SortSink(Sink[Batch]):
    """The sink of a sort, whose format also reads the input."""

    format: Format[Batch]


def _part_numbers(
    rows: Rows[Batch], selection: Selection[Batch], partitioner: Partitioner[Batch]
) -> NDArray[np.uint32]:
    """Numbers never fall, so a stretch whose ends agree is not looked into."""
    batches, order = selection
    step = math.isqrt(len(order))
    ends = partitioner.ranges(rows.take(Selection(batches, np.append(order[::step], order[-1]))))
    numbers = np.repeat(ends[:-1], step)[: len(order)]
    is_unsure = np.repeat(ends[:-1] != ends[1:], step)[: len(order)]
    if is_unsure.any():
        numbers[is_unsure] = partitioner.ranges(rows.take(Selection(batches, order[is_unsure])))
    return numbers
