"""What limited the sort: its phases, its nodes, and how near it came to the storage's limit."""

import statistics
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from sortbench.report.record import Profile, Report, Series, Task

_BUSY = 0.6  # A resource that is used less than this did not hold the sort back.


@dataclass(frozen=True)
class Phase:
    name: str
    seconds: float  # While at least one of its tasks ran.
    bytes: int


@dataclass(frozen=True)
class NodeWork:
    name: str
    bytes: int  # Its part of the sorted output.
    seconds: float  # From the start of its first task to the end of its last.

    @property
    def rate(self) -> float:
        return self.bytes / self.seconds if self.seconds else 0.0


def tasks_by(profile: Profile, label: Callable[[Task], str]) -> dict[str, list[Task]]:
    """Group the tasks, in order of their start."""
    groups: dict[str, list[Task]] = {}
    for task in sorted(profile.tasks, key=lambda task: task.start):
        groups.setdefault(label(task), []).append(task)
    return groups


def phases(profile: Profile) -> list[Phase]:
    """Return the phases, with the time before the first task and after the last."""
    # A cluster's workers start after the driver has sampled, so start-up surrounds the sampling.
    first = min((t.start for t in profile.tasks if t.phase != "sample"), default=profile.seconds)
    last = max((task.end for task in profile.tasks), default=profile.seconds)
    work = [
        Phase(name, sum(end - start for start, end in spans(tasks)), sum(t.bytes for t in tasks))
        for name, tasks in tasks_by(profile, lambda task: task.phase).items()
    ]
    start_up = max(first - sum(phase.seconds for phase in work if phase.name == "sample"), 0)
    return [Phase("start-up", start_up, 0), *work, Phase("exit", profile.seconds - last, 0)]


def spans(tasks: list[Task], gap: float = 0.0) -> list[tuple[float, float]]:
    """Join tasks that overlap or lie within `gap` of each other. They are in order of start."""
    joined: list[tuple[float, float]] = []
    for task in tasks:
        if joined and task.start <= joined[-1][1] + gap:
            joined[-1] = joined[-1][0], max(joined[-1][1], task.end)
        else:
            joined.append((task.start, task.end))
    return joined


def node_work(report: Report) -> list[NodeWork]:
    """Return every node's part in the headline run, idle nodes included."""
    groups = tasks_by(report.headline.profile, lambda task: task.node)
    work = []
    # A node that joined late counts; the driver, which only samples, does not.
    writers = (name for name, tasks in groups.items() if _phase_bytes(tasks, "write"))
    for name in sorted({node.name for node in report.nodes}.union(writers)):
        tasks = groups.get(name, [])
        seconds = max(task.end for task in tasks) - tasks[0].start if tasks else 0.0
        work.append(NodeWork(name, _phase_bytes(tasks, "write"), seconds))
    return work


def slowest_node(report: Report) -> NodeWork | None:
    working = [node for node in node_work(report) if node.bytes]
    return min(working, key=lambda node: node.rate, default=None)


def imbalance(profile: Profile) -> float | None:
    """Return the largest key range over the mean, if the sort used ranges."""
    rows = profile.range_rows
    return max(rows) / statistics.mean(rows) if any(rows) else None


def cpu_share(report: Report) -> float | None:
    """Return the share of the cores' time that the headline runs used."""
    runs = report.headline.runs
    shares = [run.cpu_seconds / run.seconds for run in runs if run.cpu_seconds is not None]
    return statistics.median(shares) / report.n_cores if shares else None


def storage_share(series: Series) -> float | None:
    """Return the time that the storage alone needs for the sort's bytes, over the sort's time.

    Disks that share the input or the scratch are taken to hold equal parts of it.
    """
    n_disks = Counter(role for disk in series.disks for role in disk.roles)
    spilled = _phase_bytes(series.profile.tasks, "spill")
    read_then_write = 0.0  # No output can be written before the last input has been read.
    busiest_disk = 0.0
    for disk in series.disks:
        if not disk.read_rate:
            return None
        read_rate, write_rate = disk.read_rate, disk.write_rate
        # A probe that was unlucky must not flatter: the limit is at least what the sort got.
        if "input" in disk.roles and not series.was_cached:
            read_rate = max(read_rate, _sustained_rate(series.profile, "read"))
        if "output" in disk.roles:
            write_rate = max(write_rate or 0, _sustained_rate(series.profile, "write", "sync"))
        per_read, per_write = 1 / read_rate, 1 / write_rate if write_rate else 0
        seconds = series.bytes / n_disks["input"] * per_read if "input" in disk.roles else 0
        seconds += series.bytes * per_write if "output" in disk.roles else 0
        read_then_write += seconds
        if "scratch" in disk.roles:
            seconds += spilled / n_disks["scratch"] * (per_read + per_write)
        busiest_disk = max(busiest_disk, seconds)
    return max(read_then_write, busiest_disk) / series.seconds or None


def bottleneck(report: Report) -> str:
    """Say in a sentence what held the headline series back."""
    profile = report.headline.profile
    start_up, *_, leaving = phases(profile)
    overhead = (start_up.seconds + leaving.seconds) / profile.seconds
    disk, cpu = storage_share(report.headline), cpu_share(report)
    if overhead > 0.6:
        return (
            f"Start-up was the bottleneck: with exit, it took {overhead:.0%} of the time. "
            "A larger size would load the disk and the CPU."
        )
    if disk is None or cpu is None:
        return "The bottleneck is unknown, as the disk's limit or the CPU's use was not measured."
    subject = "The sort"
    if overhead > 0.05:  # Starting and exiting use one core and no disk, which blurs both shares.
        subject = f"Start-up and exit took {overhead:.0%} of the time; in the rest, the sort"
        disk /= 1 - overhead
        cpu = min(max(cpu - overhead / report.n_cores, 0) / (1 - overhead), 1)
    figures = f"{subject} ran at {disk:.0%} of the storage's limit and used {cpu:.0%} of the CPU."
    nearer = "disk" if disk >= cpu else "CPU"
    if max(disk, cpu) < _BUSY:
        return f"Neither disk nor CPU was kept busy, though the {nearer} came nearer. {figures}"
    return f"The {nearer} was the bottleneck. {figures}"


def _sustained_rate(profile: Profile, *names: str) -> float:
    """Return the bytes of these phases over the time from their first task to their last."""
    tasks = [task for task in profile.tasks if task.phase in names]
    seconds = max(task.end for task in tasks) - min(task.start for task in tasks) if tasks else 0
    return sum(task.bytes for task in tasks) / seconds if seconds > 0 else 0.0


def _phase_bytes(tasks: list[Task], phase: str) -> int:
    return sum(task.bytes for task in tasks if task.phase == phase)
