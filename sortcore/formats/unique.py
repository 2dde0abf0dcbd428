"""Keeps the first row of each key."""

from collections.abc import Iterator

from sortcore.formats.options import DROPPED
from sortcore.kernels import scan_order
from sortcore.kernels.equality import run_bounds
from sortcore.rows import Batch, Rows, Selection
from sortcore.workspace import Workspace


def first_of_each_key(
    rows: Rows[Batch], selections: Iterator[Selection[Batch]], workspace: Workspace
) -> Iterator[Selection[Batch]]:
    """Filter sorted rows, and count those left out."""

    def firsts(selection: Selection[Batch]) -> Selection[Batch]:
        batch = rows.take(selection)
        return Selection([batch], run_bounds(rows.keys([batch]))[:-1])

    workspace.timeline.count(DROPPED, 0)
    last_row: list[Batch] = []
    for kept in workspace.workers.stream(firsts, (each for each in selections if len(each.order))):
        (batch,) = kept.batches
        if scan_order(rows.keys([*last_row, batch[:1]])).duplicates:
            kept = kept.slice(1)
        last_row = [batch[len(batch) - 1 :]]
        workspace.timeline.count(DROPPED, len(batch) - len(kept.order))
        if len(kept.order):
            yield kept
