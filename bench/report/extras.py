"""The sections that only some reports have: MinuteSort, several inputs, peers and nodes."""

from collections.abc import Iterator

from sortbench.report import analysis
from sortbench.report.document import Section, Table, Text, Tone, count, duration, number, speed
from sortbench.report.record import (
    MB,
    MinuteSearch,
    Report,
    Run,
    Series,
    median_seconds,
    tb_per_min,
)
from sortcore.sizes import format_size

_DATA_NAMES = {
    "ascii": "ASCII records",
    "skewed-ascii": "skewed ASCII records",
    "teragen": "TeraGen records",
    "own": "your records",
}


def sections(report: Report) -> Iterator[Section]:
    if report.minute:
        yield _minute(report.minute, report.headline)
    if len(report.series) > 1:
        yield _inputs(report.series)
    for series in report.series:
        if series.peers:
            yield _peers(series)
    if report.engine != "local":
        yield _nodes(report)


def describe_input(series: Series) -> str:
    return (
        f"{format_size(series.bytes)} of {_DATA_NAMES.get(series.data, f'{series.data} records')}"
    )


def _minute(search: MinuteSearch, best: Series) -> Section:
    result = f"{format_size(best.bytes)} sorted within {search.limit_seconds:g} s."
    if search.ended_by_space:
        result += " Free space ended the search, not time: with more room, more would sort."
    table = Table(["Size tried", "In time", "Time"], range(3))
    longest = max([search.limit_seconds, *(seconds for _, seconds in search.trials)])
    for n_bytes, seconds in search.trials:
        fits = Text("yes", "good") if seconds <= search.limit_seconds else Text("no", "bad")
        table.add(format_size(n_bytes), fits, duration(seconds), bar=seconds / longest)
    return Section("MinuteSort", [Text(result, "strong"), table])


def _inputs(all_series: list[Series]) -> Section:
    table = Table(["Input", "Plan", "Time", "Spread", "TB/min", "MB/s"], range(2, 6))
    fastest = max(series.rate for series in all_series)
    for series in all_series:
        table.add(
            f"{format_size(series.bytes)} {series.data}{', cached input' * series.was_cached}",
            series.profile.plan,
            duration(series.seconds),
            f"{series.spread:.0%}" if len(series.runs) > 1 else "",
            number(tb_per_min(series.rate)),
            number(series.rate / MB),
            bar=series.rate / fastest,
        )
    note = "Every output was validated. The other sections describe the first of the largest."
    return Section("Each input", [table, Text(note, "faint")])


def _peers(series: Series) -> Section:
    timed = [("graysort", series.runs)]
    timed += [(peer.name, peer.runs) for peer in series.peers if not peer.fault(series.input)]
    timed.sort(key=lambda entry: median_seconds(entry[1]))
    table = Table(["Sorter", "Time", "Relative", "Range", "Memory", "MB/s"], range(1, 6))
    for name, runs in timed:
        seconds = median_seconds(runs)
        tone: Tone = "strong" if runs is series.runs else "plain"
        table.add(
            name,
            duration(seconds),
            f"{seconds / series.seconds:.2f}x",
            _range(runs),
            format_size(max(run.peak_memory_bytes or 0 for run in runs)),
            number(series.bytes / seconds / MB),
            tone=tone,
            bar=median_seconds(timed[0][1]) / seconds,
        )
    parts: list[Text | Table] = [table]
    for peer in series.peers:
        if fault := peer.fault(series.input):
            parts.append(
                Text(f"{peer.name} has no rate. {fault}", "faint" if peer.problem else "bad")
            )
    return Section(f"Peers on {describe_input(series)}", parts)


def _range(runs: list[Run]) -> str:
    times = [run.seconds for run in runs]
    return f"{number(min(times))}-{number(max(times))} s" if len(runs) > 1 else ""


def _nodes(report: Report) -> Section:
    work = analysis.node_work(report)
    fastest = max(node.rate for node in work) or 1
    table = Table(["Node", "Output", "Active", "MB/s"], range(1, 4))
    for node in work:
        figures = format_size(node.bytes), duration(node.seconds), number(node.rate / MB)
        table.add(node.name, *figures, bar=node.rate / fastest)
    facts = Table()
    if slowest := analysis.slowest_node(report):
        facts.add("Slowest node", f"{slowest.name}, at {speed(slowest.rate)}")
    facts.add("Retried tasks", f"{sum(run.retries for run in report.headline.runs):,}")
    if report.n_hosts < len(work):
        facts.add("Hosts", f"The rate per node counts these as {count(report.n_hosts, 'host')}")
    return Section("Nodes", [table, facts])
