"""Times one input: graysort and its peers take turns, and every output is validated."""

import json
import os
import shutil
import signal
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sortbench.peers.job import PeerJob
from sortbench.report.record import RECORD_BYTES, Contents, Disk, Peer, Profile, Run, Series, Task
from sortbench.report.references import CHECKSUMS
from sortbench.run import storage
from sortbench.run.clock import Timing, time_process
from sortbench.run.cluster import Cluster
from sortbench.run.contestants import Contestant, find_contestants
from sortbench.run.status import step
from sortbench.run.steps import Steps
from sortcore.errors import SortError
from sortcore.sizes import format_size

_N_PROBES = 3  # The best of these is the storage's limit.
_MAX_PROBE_BYTES = 10**10  # On each node.
# The memory that a sort may need, over the size of its input.
_OUR_MEMORY_FACTOR = 1.3
_PEER_MEMORY_FACTOR = 3
_BYTES_WORTH_BARS = 10**10  # Drawing bars is on the sort's clock, which a smaller sort would feel.


@dataclass(frozen=True)
class Source:
    data: str
    paths: list[str]
    contents: Contents

    @property
    def n_bytes(self) -> int:
        return self.contents.records * RECORD_BYTES


class Timer:
    """Runs sorts in the benchmark's own folder, and leaves no output there."""

    def __init__(self, steps: Steps, cluster: Cluster, folder: str) -> None:
        self._steps = steps
        self._settings = steps.settings
        self._cluster = cluster
        self._folder = folder
        self._output = os.path.join(folder, "output")
        self._step = partial(step, quiet=self._settings.quiet)

    def time_series(self, source: Source, *, is_trial: bool = False) -> Series:
        """Time every run, or stop at the first invalid one. A trial is one run, with no peers."""
        n_runs = 1 if is_trial else self._settings.runs
        contestants = [] if is_trial else find_contestants(self._settings)
        peers = [Peer(contestant.name) for contestant in contestants]
        runs, profiles, surveys = [], [], []
        for number in range(1, n_runs + 1):
            which = f", run {number} of {n_runs}" if n_runs > 1 else ""
            run, profile = self._time_graysort(
                source, f"Sorting {format_size(source.n_bytes)}{which}"
            )
            runs.append(run)
            profiles.append(profile)
            if run.fault(source.contents):
                break
            if number <= _N_PROBES and not is_trial:
                with self._step("Measuring the storage by itself"):
                    surveys.append(self._survey(source, run, source.n_bytes))
            for at, contestant in enumerate(contestants):
                if not peers[at].fault(source.contents):
                    peers[at] = self._time_peer(contestant, peers[at], source, profile)
        profiles.sort(key=lambda profile: profile.seconds)
        return Series(
            source.data,
            source.contents,
            runs,
            profiles[len(profiles) // 2],
            storage.combine(surveys or [self._survey(source, runs[-1], 0)], max),
            [peer for peer in peers if peer.runs or peer.problem],
            CHECKSUMS.get((source.data, source.contents.records)),
        )

    def _time_graysort(self, source: Source, label: str) -> tuple[Run, Profile]:
        stats_path = Path(self._folder, "stats.json")
        has_bars = source.n_bytes >= _BYTES_WORTH_BARS and not self._settings.quiet
        words = self._steps.sort_arguments(source.paths, self._output, source.n_bytes)
        words += ["--stats", str(stats_path), *([] if has_bars else ["--quiet"])]
        with self._step(label, has_bars=has_bars):
            command = [sys.executable, "-P", "-m", "sortbench", *words]
            timing, run = self._time(command, source, _OUR_MEMORY_FACTOR)
        if timing.status:
            raise SortError(f"The sort {_ending(timing)}, so there is no report. {_advice(timing)}")
        stats = json.loads(stats_path.read_text())
        run = replace(
            self._validate(run, source, self._steps),
            peak_scratch_bytes=stats["peak_scratch_bytes"],
            retries=stats["counters"].get("retries", 0),
        )
        profile = _profile(stats, timing)
        if self._settings.engine == "ray":  # Its plan has only what the object store leaves.
            limit = self._settings.memory or self._cluster.default_memory()
            profile = replace(profile, memory_limit=limit)
        return run, profile

    def _time_peer(self, contestant: Contestant, peer: Peer, source: Source, ours: Profile) -> Peer:
        """Return `peer` with one more run, under the limits that graysort had."""
        inputs = [file.path for file in storage.local_files(source.paths)]
        place = (self._settings.scratch or [self._folder])[0]
        with tempfile.TemporaryDirectory(prefix="_graysort-peer-", dir=place) as scratch:
            limits = {"memory": ours.memory_limit, "threads": ours.threads}
            job = PeerJob(inputs, self._output, RECORD_BYTES, (0, 10), **limits, scratch=scratch)
            if obstacle := contestant.obstacle(job):
                return replace(peer, problem=obstacle)
            with self._step(f"Sorting with {peer.name}"):
                timing, run = self._time(contestant.command(job), source, _PEER_MEMORY_FACTOR)
        if timing.status or not os.path.exists(self._output):
            remove(self._output)
            ending = _ending(timing) if timing.status else "wrote no output"
            return replace(peer, problem=f"It {ending}.")
        run = self._validate(run, source, self._steps.plain)
        if not contestant.syncs:
            run = replace(run, seconds=run.seconds + run.late_sync_seconds)
        return replace(peer, runs=[*peer.runs, run])

    def _time(self, command: list[str], source: Source, memory_factor: float) -> tuple[Timing, Run]:
        files = storage.local_files(source.paths)
        cached_share = self._cluster.evict(source.paths)
        self._cluster.touch_memory(int(memory_factor * source.n_bytes), self._settings.memory)
        busy_before = self._cluster.busy_seconds()
        timing = time_process(command)
        busy_after = self._cluster.busy_seconds()
        try:
            for file in files:
                file.check_unchanged()
        except SortError:
            raise SortError(
                f"{file.name} changed during a run, so there is no report. "
                "Check that no --peer, and no other program, writes to the input."
            ) from None
        cpu_seconds: float | None = timing.cpu_seconds
        if self._settings.engine == "ray":  # Its workers are not the driver's children.
            cpu_seconds = max(busy_after - busy_before, 0) if busy_before and busy_after else None
        return timing, Run(
            timing.seconds,
            None,
            cached_share=cached_share,
            cpu_seconds=cpu_seconds,
            peak_memory_bytes=timing.peak_memory_bytes,
        )

    def _validate(self, run: Run, source: Source, steps: Steps) -> Run:
        """Return `run` with the check of its output, as read back from the storage."""
        try:
            run = replace(run, late_sync_seconds=self._cluster.time_sync(self._output))
            self._cluster.evict([self._output])
            with self._step("Validating the output", has_bars=True):
                summary = steps.validate([self._output], source.n_bytes)
        except SortError as error:
            return replace(run, disorder=str(error).replace(self._folder + os.sep, ""))
        finally:
            remove(self._output)
        disorder = f"Record {summary.first_unordered or 0:,} is the first that is out of order."
        return replace(
            run,
            output=Contents(summary.records, f"{summary.checksum:x}"),
            duplicate_keys=summary.duplicate_keys,
            disorder=None if summary.is_sorted else disorder,
        )

    def _survey(self, source: Source, run: Run, n_bytes: int) -> list[Disk]:
        each = min(n_bytes // len(self._cluster.nodes), _MAX_PROBE_BYTES)
        scratch = (self._settings.scratch or [self._folder]) if run.peak_scratch_bytes else []
        return self._cluster.survey(source.paths, self._folder, scratch, each)


def remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    else:
        Path(path).unlink(missing_ok=True)


def _ending(timing: Timing) -> str:
    if timing.status < 0:
        return f"was killed by signal {-timing.status}"
    return f"failed with exit status {timing.status}"


def _advice(timing: Timing) -> str:
    if timing.status == -signal.SIGKILL:
        return "If memory ran out, give a smaller --memory."
    return "Fix any cause given above, and run it again."


def _profile(stats: dict[str, Any], timing: Timing) -> Profile:
    def on_clock(moment: float) -> float:  # The clocks of nodes differ a little.
        return min(max(round(moment - timing.started, 6), 0), timing.seconds)

    plan = stats["plan"]
    tasks = [
        Task(
            task["phase"],
            task["node"],
            on_clock(task["start"]),
            on_clock(task["end"]),
            task["bytes"],
        )
        for task in stats["tasks"]
    ]
    limits = plan["memory"], plan["threads"]
    return Profile(
        timing.seconds, plan["kind"], plan["reason"], *limits, tasks, stats["range_rows"]
    )
