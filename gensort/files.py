"""Records written to a file, a stream or a directory of parts."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from gensort.modes import RECORD_SIZE
from gensort.series import BLOCK_RECORDS, Series
from sortcore.allocation import thread_count
from sortcore.buffers import Bytes
from sortcore.storage import disk
from sortcore.storage.inputs import Location
from sortcore.storage.outputs import Output, open_output, part_names
from sortcore.storage.writers import Block
from sortcore.timeline import Progress, Timeline
from sortcore.workers import Workers
from valsort._checksum import sum_crcs


def generate_file(
    destination: Location,
    count: int,
    *,
    start: int = 0,
    mode: str = "binary",
    parts: int | None = None,
    part_prefix: str = "part-",
    threads: int | None = None,
    progress: Progress | None = None,
) -> int:
    """Write `count` records from number `start`, and return their checksum.

    With `parts`, the destination is a directory whose parts join to the same bytes.
    """
    series = Series(count, start, mode)
    names = [""] if parts is None else part_names(parts, part_prefix)
    timeline = Timeline(progress)
    with (
        Workers(thread_count(threads)) as workers,
        open_output(os.fspath(destination), directory=parts is not None) as output,
    ):
        if output.folder:
            advice = "Generate less, or use another disk."
            disk.require_space(output.folder, series.n_bytes, "the records", advice)
        pieces = zip(names, series.divide(len(names)), strict=True)
        return sum(Part(output, name, piece).write(workers, timeline) for name, piece in pieces)


@dataclass(frozen=True)
class Part:
    """One file to generate. It can be sent to another machine, and written more than once."""

    output: Output
    name: str
    series: Series

    def write(self, workers: Workers, timeline: Timeline) -> int:
        """Write and sync the file, and return its checksum."""
        checksum = 0
        lock = threading.Lock()

        def fill(block: Series, buffer: Bytes) -> None:
            nonlocal checksum
            with timeline.task("generate", block.count, block.n_bytes):
                records = buffer.reshape(block.count, RECORD_SIZE)
                block.fill(records)
                crcs = sum_crcs(records)
            with lock:
                checksum += crcs

        with self.output.create(timeline, self.name) as writer:
            blocks = (Block(block.n_bytes, partial(fill, block)) for block in self._blocks())
            writer.write_blocks(blocks, workers)
        return checksum

    def _blocks(self) -> Iterator[Series]:
        for first in range(0, self.series.count, BLOCK_RECORDS):
            yield self.series.slice(first, first + BLOCK_RECORDS)
