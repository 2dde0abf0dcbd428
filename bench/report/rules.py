"""The Sort Benchmark's rules, each judged by what the run observed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from sortbench.report.record import TB, Report, Series
from sortbench.report.references import CHECKSUMS
from sortcore.sizes import format_size

Status = Literal["met", "not met", "not checked"]
Finding = tuple[bool | None, str]  # Whether the rule was met, if that is known, and the evidence.

GRAYSORT_BYTES = 100 * TB
_MINUTE_RUNS = 15
_MAX_SKEW_RATIO = 2
_STATUSES: dict[bool | None, Status] = {True: "met", False: "not met", None: "not checked"}


@dataclass(frozen=True)
class Rule:
    id: str
    category: str  # "Indy" or "Daytona", which includes every Indy rule.
    rule: str
    confirmed: bool  # Whether its wording was found in the official text; see docs/rules.md.
    status: Status
    evidence: str


def check_rules(report: Report) -> list[Rule]:
    categories = {"Indy": _indy_rules(report), "Daytona": _daytona_rules(report)}
    return [
        Rule(name, category, text, confirmed, _STATUSES[is_met], evidence)
        for category, rules in categories.items()
        for name, text, confirmed, (is_met, evidence) in rules
    ]


def _indy_rules(report: Report) -> Iterator[tuple[str, str, bool, Finding]]:
    series = report.headline
    if report.minute:
        yield "minute", "Median of 15 runs within 60 s", False, _minute(series)
    else:
        is_large = series.bytes >= GRAYSORT_BYTES
        yield "size", "At least 100 TB", False, (is_large, f"{format_size(series.bytes)} sorted")
    yield "records", "Binary gensort records", True, _records(series)
    checked = "Order, count and checksum"
    yield "validation", "Output validated", True, (report.valid, series.fault or checked)
    yield "storage", "Files on secondary storage", True, _storage(series)
    yield "cache", "Input not in memory", False, _cache(series)
    yield "sync", "Output synced on the clock", False, _sync(series)
    yield "clock", "Whole job timed", True, (True, "From process start to exit")
    yield "compression", "No compression", False, _compression(series)
    yield "hardware", "Unmodified, commercial hardware", True, (None, "Cannot be observed")


def _daytona_rules(report: Report) -> Iterator[tuple[str, str, bool, Finding]]:
    series = report.headline
    yield "general", "Other records and keys", False, (None, "Only one layout was timed")
    yield "skew", "Skewed keys in twice the time", False, _skew(report)
    yield "memory", "Input larger than memory", False, _beyond_memory(report)
    yield "input", "Input left intact", False, (True, "Same size and change time")
    seconds = sum(run.seconds for run in series.runs)
    yield "hour", "Runs for an hour", False, (seconds >= 3600, f"{seconds:,.1f} s of sorting")
    one_copy = "Up to the storage: one copy"
    yield "replication", "Survives the loss of a node", False, (None, one_copy)


def _minute(series: Series) -> Finding:
    evidence = f"Median of {len(series.runs)}: {series.seconds:.2f} s"
    if len(series.runs) < _MINUTE_RUNS:
        return False, f"{evidence}. Give --runs {_MINUTE_RUNS}"
    return series.seconds <= 60, evidence


def _records(series: Series) -> Finding:
    if series.data == "teragen":
        return False, "TeraGen's records differ from gensort's"
    if series.data != "own":
        return "ascii" not in series.data, f"Generated as {series.data}, from 0"
    known = (CHECKSUMS.get((data, series.input.records)) for data in ("binary", "skewed"))
    if series.input.checksum in known:
        return True, "Your input has the checksum of gensort's records"
    return None, "Your input, of unknown origin"


def _storage(series: Series) -> Finding:
    evidence = "; ".join(f"{', '.join(disk.roles)} on {disk.file_system}" for disk in series.disks)
    evidence = evidence[:1].upper() + evidence[1:]
    in_memory = [disk.in_memory for disk in series.disks]
    if any(in_memory):
        return False, f"{evidence}. Memory is not storage: choose a folder on a disk"
    if None in in_memory:
        return None, f"{evidence}. What lies below is unknown"
    return True, evidence


def _cache(series: Series) -> Finding:
    if series.cached_share is None:
        return None, "The system does not show whether this input is cached"
    return not series.was_cached, f"{series.cached_share:.0%} cached at the start"


def _sync(series: Series) -> Finding:
    if any(disk.in_memory and "output" in disk.roles for disk in series.disks):
        return False, "The output is in memory, where a sync does nothing"
    writers, syncers = (
        {task.node for task in series.profile.tasks if task.phase == phase}
        for phase in ("write", "sync")
    )
    if not syncers or writers - syncers:
        return None, "The sort did not report a sync wherever it wrote"
    where = f" on {len(syncers)} nodes" if len(syncers) > 1 else ""
    late = max(run.late_sync_seconds for run in series.runs)
    return True, f"Synced{where}; one more took {late * 1000:,.1f} ms"


def _compression(series: Series) -> Finding:
    for disk in series.disks:
        if disk.compresses:
            return False, f"{disk.file_system} is mounted with compression"
    for disk in series.disks:
        if disk.compresses is None:
            return None, f"None by the sort, but {disk.file_system} may compress"
    return True, "None by sort or file system"


def _skew(report: Report) -> Finding:
    if report.skew_ratio is None:
        return None, "--daytona times skewed keys too"
    return report.skew_ratio <= _MAX_SKEW_RATIO, f"{report.skew_ratio:.2f}x the uniform time"


def _beyond_memory(report: Report) -> Finding:
    series = report.headline
    limit = series.profile.memory_limit * len(report.nodes)
    if series.bytes <= limit or not report.valid:
        return None, "A smaller --memory tests this"
    return True, f"{format_size(series.bytes)} sorted under a limit of {format_size(limit)}"
