"""The peers that can take part, and the command that runs each."""

import os
import re
import shlex
import sys
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version

from sortbench.peers import gnu_sort
from sortbench.peers.job import PeerJob
from sortbench.run.redaction import program_name
from sortbench.run.settings import Settings
from sortcore.sizes import format_size

_LIBRARIES = {"numpy": "tuned NumPy", "pyarrow": "pyarrow", "duckdb": "DuckDB", "polars": "Polars"}
_PLACEHOLDER = re.compile(r"\{(input|output|scratch|memory|threads)\}")


@dataclass(frozen=True)
class Library:
    name: str
    module: str
    is_installed: bool
    syncs = True

    def obstacle(self, job: PeerJob) -> str | None:
        if not self.is_installed:
            package = "coreutils" if self.module == "gnu-sort" else self.module
            return f"It is not installed: add the package {package}."
        if self.module == "gnu-sort":
            return None if _holds_lines(job) else "It sorts lines: use --data ascii."
        if self.module != "duckdb" and not job.fits_in_memory:
            return f"It needs more memory than the limit of {format_size(job.memory or 0)}."
        return None

    def command(self, job: PeerJob) -> list[str]:
        words = [sys.executable, "-P", "-m", "sortbench.peers", self.module, *job.inputs]
        limits = [f"--memory={job.memory}", f"--threads={job.threads}"]
        return [*words, "-o", job.output, f"--scratch={job.scratch}", *limits]


@dataclass(frozen=True)
class ShellCommand:
    name: str
    template: str
    syncs = False  # As far as we know, so the time of a sync is added to its own.

    def obstacle(self, job: PeerJob) -> str | None:
        return None

    def command(self, job: PeerJob) -> list[str]:
        def fill(match: re.Match[str]) -> str:
            name = match[1]
            return shlex.join(job.inputs if name == "input" else [str(getattr(job, name))])

        return ["/bin/sh", "-c", _PLACEHOLDER.sub(fill, self.template)]


Contestant = Library | ShellCommand


def find_contestants(settings: Settings) -> list[Contestant]:
    found: list[Contestant] = []
    if settings.peers:
        for module, name in _LIBRARIES.items():
            try:
                found.append(Library(f"{name} {version(module)}", module, True))
            except PackageNotFoundError:
                found.append(Library(name, module, False))
        found.append(Library("GNU sort", "gnu-sort", gnu_sort.find_program() is not None))
    for number, line in enumerate(settings.peer_commands, 1):
        found.append(ShellCommand(f"peer {number} ({program_name(line)})", line))
    return found


def _holds_lines(job: PeerJob) -> bool:
    with open(max(job.inputs, key=os.path.getsize), "rb") as file:
        return {len(line) for line in file.readlines(100 * job.record_size)} == {job.record_size}
