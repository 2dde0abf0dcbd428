"""The three steps of a benchmark: generate, sort and validate."""

from dataclasses import dataclass

import gensort
import valsort
from sortbench.progress import show_progress
from sortbench.run.settings import Settings
from sortcore.shuffle.engine import Engine

_PARTS_PER_NODE = 4


@dataclass(frozen=True)
class Steps:
    """As `graysort gen`, `sort` and `validate` do them."""

    settings: Settings
    engine: Engine
    n_nodes: int

    @property
    def plain(self) -> "Steps":
        """The steps for files that are not the work of a MapReduce job."""
        return Steps(self.settings, self.engine, self.n_nodes)

    def generate(self, path: str, count: int, data: str) -> int:
        """Write the input, and return its checksum."""
        n_bytes, labels = count * gensort.RECORD_SIZE, {"generate": "Generating"}
        with show_progress(n_bytes, labels, quiet=self.settings.quiet) as progress:
            return gensort.generate_file(
                path,
                count,
                mode=data,
                parts=self._n_parts,
                threads=self.settings.threads,
                engine=self.engine,
                progress=progress,
            )

    def sort_arguments(self, inputs: list[str], output: str) -> list[str]:
        """Return the arguments of the `graysort` command that is timed."""
        parts = [f"--parts={self._n_parts}"] if self._n_parts else []
        return ["sort", *inputs, "-o", output, "--format=records", *parts, *self._limits()]

    def validate(self, paths: list[str], n_bytes: int) -> valsort.Summary:
        with show_progress(n_bytes, {"read": "Reading"}, quiet=self.settings.quiet) as progress:
            return valsort.validate(
                paths,
                format="records",
                memory=self.settings.memory,
                threads=self.settings.threads,
                engine=self.engine,
                progress=progress,
            )

    @property
    def _n_parts(self) -> int | None:
        """On a cluster, each node writes files of its own."""
        return _PARTS_PER_NODE * self.n_nodes if self.n_nodes > 1 else None

    def _limits(self) -> list[str]:
        names = ("memory", "threads", "address")
        values = [(name, getattr(self.settings, name)) for name in names]
        values += [("engine", "ray")] if self.settings.engine == "ray" else []
        values += [("scratch", folder) for folder in self.settings.scratch]
        return [f"--{name}={value}" for name, value in values if value is not None]
