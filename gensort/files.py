"""Records written to a file, a stream or a directory of parts."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from gensort.modes import RECORD_SIZE
from gensort.series import BLOCK_RECORDS, Series
from sortcore.buffers import Bytes
from sortcore.shuffle.engine import Engine, LocalEngine
from sortcore.storage.inputs import Location
from sortcore.storage.outputs import (
    FileOutput,
    Output,
    StreamOutput,
    default_parts,
    open_output,
    part_names,
)
from sortcore.storage.space import check_space
from sortcore.storage.writers import Block, Writer
from sortcore.timeline import Progress, Timeline
from sortcore.workspace import Limits, Workspace
from valsort._checksum import sum_crcs

_STRETCH_RECORDS = 128 * BLOCK_RECORDS  # What one task of a cluster writes of a shared file.


def generate_file(
    destination: Location,
    count: int,
    *,
    start: int = 0,
    mode: str = "binary",
    parts: int | None = None,
    part_prefix: str = "part-",
    threads: int | None = None,
    engine: Engine | None = None,
    progress: Progress | None = None,
) -> int:
    """Write `count` records from number `start`, and return their checksum.

    With `parts`, or for a URL, the destination is a directory whose parts join to the same bytes.
    """
    series, name = Series(count, start, mode), os.fspath(destination)
    parts = default_parts(name, parts, series.n_bytes)
    names = [""] if parts is None else part_names(parts, part_prefix)
    with (
        open_output(name, directory=parts is not None) as output,
        Workspace(Limits.parse(None, threads, None), Timeline(progress)) as workspace,
    ):
        check_space([], 0, output.folder, series.n_bytes)
        if engine is None or isinstance(output, StreamOutput):
            engine = LocalEngine()
        if isinstance(output, FileOutput) and not isinstance(engine, LocalEngine):
            pieces = _stretches(output, series)
        else:
            pieces = map(partial(Part, output), names, series.divide(len(names)))
        return sum(engine.run(Part.write, pieces, workspace))


@dataclass(frozen=True)
class Part:
    """One file to generate. It can be sent to another machine, and written more than once."""

    output: Output
    name: str
    series: Series
    offset: int | None = None  # Set for a stretch of a file that several tasks write.

    def write(self, workspace: Workspace) -> int:
        """Write and sync the records, and return their checksum."""
        checksum = 0
        lock = threading.Lock()

        def fill(block: Series, buffer: Bytes) -> None:
            nonlocal checksum
            with workspace.timeline.task("generate", block.count, block.n_bytes):
                records = buffer.reshape(block.count, RECORD_SIZE)
                block.fill(records)
                crcs = sum_crcs(records)
            with lock:
                checksum += crcs

        blocks = self.series.runs_of(BLOCK_RECORDS)
        with self._create(workspace.timeline) as writer:
            writer.write_blocks(
                (Block(block.n_bytes, partial(fill, block)) for block in blocks), workspace.workers
            )
        return checksum

    def _create(self, timeline: Timeline) -> Writer:
        if isinstance(self.output, FileOutput):
            return replace(self.output, offset=self.offset).create(timeline)
        return self.output.create(timeline, self.name)


def _stretches(output: FileOutput, series: Series) -> Iterator[Part]:
    for number, stretch in enumerate(series.runs_of(_STRETCH_RECORDS)):
        yield Part(output, "", stretch, number * _STRETCH_RECORDS * RECORD_SIZE)
