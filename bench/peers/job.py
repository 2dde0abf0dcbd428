"""The work that a peer is given."""

import os
from dataclasses import dataclass

# Each module has a function `sort_file(job)`.
MODULES = {
    "numpy": "sortbench.peers.tuned_numpy",
    "pyarrow": "sortbench.peers.with_pyarrow",
    "duckdb": "sortbench.peers.with_duckdb",
    "polars": "sortbench.peers.with_polars",
    "gnu-sort": "sortbench.peers.gnu_sort",
}


@dataclass(frozen=True)
class PeerJob:
    inputs: list[str]
    output: str
    record_size: int = 100
    key: tuple[int, int] = (0, 10)  # Offset and length; the order is that of memcmp.
    memory: int | None = None
    threads: int | None = None
    scratch: str | None = None

    @property
    def n_bytes(self) -> int:
        return sum(map(os.path.getsize, self.inputs))

    @property
    def scratch_folder(self) -> str:
        return self.scratch or os.path.dirname(os.path.abspath(self.output))

    @property
    def fits_in_memory(self) -> bool:
        """Whether the limit holds the input, the output, and each row's key and number twice."""
        per_row = 2 * (self.record_size + self.key[1] + 8)
        return self.memory is None or self.n_bytes // self.record_size * per_row <= self.memory
