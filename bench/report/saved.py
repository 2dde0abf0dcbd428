"""The report as versioned JSON: the figures that scripts want, then the record they come from."""

import json
import math
from dataclasses import MISSING, asdict, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from sortbench.report import analysis
from sortbench.report.record import MB, Report, tb_per_min
from sortbench.report.rules import check_rules
from sortcore.errors import SortError

SCHEMA_VERSION = 1
_MAX_FILE_BYTES = 1 << 30
_MAX_NUMBER = 1e30  # Far above any real figure, and far below where arithmetic overflows.


def to_json(report: Report) -> str:
    return json.dumps(_summary(report) | asdict(report), indent=1) + "\n"


def load_report(path: str) -> Report:
    """Read a report that this or any earlier version saved."""
    try:
        document = _read_document(path)
        report: Report = _decode(Report, document, "report")
        _check_consistent(report, document)
    except SortError:
        raise
    except (ValueError, RecursionError) as error:
        raise SortError(
            f"{path}: damaged, or not a report ({error}). Save one with `graysort bench --json`."
        ) from None
    return report


def _summary(report: Report) -> dict[str, Any]:
    series = report.headline
    slowest = analysis.slowest_node(report)
    rates = {
        "seconds": series.seconds,
        "spread": series.spread,
        "tb_per_min": tb_per_min(series.rate),
        "mb_per_s": series.rate / MB,
        "mb_per_s_per_node": series.rate / MB / report.n_hosts,
        "mb_per_s_per_core": series.rate / MB / report.n_cores,
        "cost_per_tb": report.cost_per_tb,
        "skew_ratio": report.skew_ratio,
        "storage_share": analysis.storage_share(series),
        "cpu_share": analysis.cpu_share(report),
        "bottleneck": analysis.bottleneck(report),
        "phases": [asdict(phase) for phase in analysis.phases(series.profile)],
        "node_mb_per_s": {node.name: node.rate / MB for node in analysis.node_work(report)},
        "slowest_node": slowest and slowest.name,
    }
    return {
        "schema_version": SCHEMA_VERSION,
        "valid": report.valid,
        "fault": series.fault,
        "data": series.data,
        "records": series.input.records,
        "bytes": series.bytes,
        "checksum": series.input.checksum,
        "duplicate_keys": series.runs[-1].duplicate_keys,
        "cached_input": series.was_cached,
        **(rates if report.valid else dict.fromkeys(rates)),
        "retries": sum(run.retries for run in series.runs),
        "runs": [asdict(run) for run in series.runs],
        "rules": [asdict(rule) for rule in check_rules(report)],
    }


def _read_document(path: str) -> dict[str, Any]:
    with Path(path).open("rb") as file:
        start = file.read(4096)
        if b"{" not in start[:64]:  # Spares reading a data file that was named by mistake.
            raise ValueError("it is not a JSON object")
        document = json.loads(start + file.read(_MAX_FILE_BYTES))
    version = document.get("schema_version") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("it has no schema_version")
    if version > SCHEMA_VERSION:
        raise SortError(
            f"{path}: saved by a newer graysort (schema version {version}; this one reads up to "
            f"{SCHEMA_VERSION}). Upgrade graysort."
        )
    return dict(document)


def _decode(kind: Any, value: Any, place: str) -> Any:
    """Rebuild a value of the record from JSON, checking it against its annotation."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType and NoneType in parts:
        return None if value is None else _decode(parts[0], value, place)
    if isinstance(value, dict) and isinstance(kind, type) and is_dataclass(kind):
        return kind(**_decode_fields(kind, value))
    if isinstance(value, dict) and origin is dict:
        return {name: _decode(parts[1], item, place) for name, item in value.items()}
    if isinstance(value, list) and origin is list:
        return [_decode(parts[0], item, place) for item in value]
    if isinstance(value, list) and origin is tuple and len(value) == len(parts):
        return tuple(_decode(part, item, place) for part, item in zip(parts, value, strict=True))
    if kind in (int, float) and type(value) in (int, kind) and 0 <= value < _MAX_NUMBER:
        return kind(value)
    if kind in (str, bool) and type(value) is kind:
        return value
    raise ValueError(f"`{place}` has an impossible value")


def _decode_fields(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    decoded = {}
    for field in fields(kind):
        if field.name in values:
            decoded[field.name] = _decode(field.type, values[field.name], field.name)
        elif field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"`{field.name}` is missing")
    return decoded


def _check_consistent(report: Report, document: dict[str, Any]) -> None:
    """Refuse what would be divided by, and a summary that was edited apart from its record."""
    needed = [len(report.series), len(report.nodes), *(node.cores for node in report.nodes)]
    times = [report.minute.limit_seconds] if report.minute else []
    for series in report.series:
        needed += [series.input.records, len(series.runs), series.profile.threads]
        needed += [len(peer.runs) for peer in series.peers if not peer.problem]
        times += [series.profile.seconds, *(run.seconds for run in series.runs)]
        times += [run.seconds for peer in series.peers for run in peer.runs]
    if not all(needed) or min(times) < 1e-9:
        raise ValueError("a count or a time is zero")
    summary = _summary(report)
    for name in ("valid", "records", "bytes", "checksum", "seconds", "tb_per_min"):
        ours, saved = summary[name], document.get(name, "missing")
        if ours != saved and not (type(ours) is type(saved) is float and math.isclose(ours, saved)):
            raise ValueError(f"`{name}` disagrees with `series`")
