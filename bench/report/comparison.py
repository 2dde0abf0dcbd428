"""The change between two reports of the same work."""

from dataclasses import dataclass

from sortbench.report import analysis
from sortbench.report.document import Document, Section, Table, Text, duration, number
from sortbench.report.extras import describe_input
from sortbench.report.record import MB, Report, Series
from sortcore.errors import SortError
from sortcore.sizes import format_size


@dataclass(frozen=True)
class Change:
    old: Series
    new: Series

    @property
    def slowdown(self) -> float:
        """The percentage by which the time for each byte grew; negative if it fell."""
        return 100 * (self.old.rate / self.new.rate - 1)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The least and the most slowdown between any two runs, if either side has several."""
        old, new = (
            [run.seconds / each.bytes for run in each.runs] for each in (self.old, self.new)
        )
        if len(old) == len(new) == 1:
            return None
        return 100 * (min(new) / max(old) - 1), 100 * (max(new) / min(old) - 1)

    def exceeds(self, max_slowdown: float | None) -> bool:
        return max_slowdown is not None and round(self.slowdown, 9) > max_slowdown


def find_changes(old: Report, new: Report) -> list[Change]:
    """Pair the series of two valid reports, or refuse if they did different work."""
    if _work(old) != _work(new):
        # A report may come from anyone, so its words must not steer the terminal.
        works = Text(f"{_describe_work(old)}, against {_describe_work(new)}")
        raise SortError(
            f"The reports are of different work: {works}. Run both with the same options and input."
        )
    changes = [Change(*pair) for pair in zip(_in_order(old), _in_order(new), strict=True)]
    for change in changes:
        if change.old.was_cached != change.new.was_cached:
            which = "old" if change.old.was_cached else "new"
            raise SortError(
                f"The reports are of different work: only the {which} one had cached input. "
                "Run both in a --dir on a disk."
            )
    return changes


def describe_changes(old: Report, new: Report, max_slowdown: float | None) -> Document:
    changes = find_changes(old, new)
    table = Table(["Input", "Old MB/s", "New MB/s", "Time", "Between any two runs"], range(1, 5))
    for change in changes:
        table.add(
            f"{format_size(change.new.bytes)} {change.new.data}",
            number(change.old.rate / MB),
            number(change.new.rate / MB),
            Text(f"{change.slowdown:+z.1f}%", "bad" if change.exceeds(max_slowdown) else "strong"),
            "{:+z.1f}% to {:+z.1f}%".format(*change.bounds) if change.bounds else "",
        )
    worst = max(changes, key=lambda change: change.slowdown)
    parts: list[Text | Table] = [table, Text(_noise(worst), "faint")]
    if (settings := _changed_settings(old, new)).rows:
        parts.append(settings)
    sections = [Section("Change", parts), _phases(worst)]
    return Document(f"Comparison: {_describe_work(new)}", _summary(worst, max_slowdown), sections)


def _in_order(report: Report) -> list[Series]:
    return sorted(report.series, key=lambda series: (series.bytes, series.data))


def _work(report: Report) -> object:
    if report.minute:  # The size is the result here, so it may differ.
        return report.minute.limit_seconds, [series.data for series in _in_order(report)]
    return [series.input for series in _in_order(report)]


def _describe_work(report: Report) -> str:
    if report.minute:
        data = " and ".join(series.data for series in _in_order(report))
        return f"the most {data} data in {report.minute.limit_seconds:g} s"
    return " and ".join(
        f"{describe_input(series)} (checksum {series.input.checksum})"
        for series in _in_order(report)
    )


def _summary(worst: Change, max_slowdown: float | None) -> Text:
    amount = f"{abs(worst.slowdown):.1f}% {'more' if worst.slowdown > 0 else 'less'}"
    words = f"The new sort takes {amount if round(worst.slowdown, 1) else 'the same'} time"
    if max_slowdown is None:
        return Text(f"{words}.")
    if worst.exceeds(max_slowdown):
        return Text(f"{words}, past the allowed slowdown of {max_slowdown:g}%.", "bad")
    return Text(f"{words}, within the allowed slowdown of {max_slowdown:g}%.", "good")


def _noise(change: Change) -> str:
    if change.bounds is None:
        return "One run each shows no spread. Use --runs 5 to tell a change from noise."
    if change.bounds[0] <= 0 <= change.bounds[1]:
        return "The old and new runs overlap, so the change may be noise."
    return f"Every new run was {'slower' if change.slowdown > 0 else 'faster'} than every old one."


def _changed_settings(old: Report, new: Report) -> Table:
    table = Table(["Also changed", "Old", "New"])
    before, after = _settings(old), _settings(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            table.add(name, before.get(name, ""), after.get(name, ""))
    return table


def _settings(report: Report) -> dict[str, str]:
    series = report.headline
    return report.versions | {
        "Program": report.program,
        "Engine": report.engine,
        "Processor": ", ".join(sorted({node.processor for node in report.nodes})),
        "System": ", ".join(sorted({node.system for node in report.nodes})),
        "Nodes": str(report.n_hosts),
        "Threads": str(series.profile.threads),
        "Plan": series.profile.plan,
        "File system": ", ".join(disk.file_system for disk in series.disks),
    }


def _phases(change: Change) -> Section:
    before, after = (
        {phase.name: phase.seconds for phase in analysis.phases(series.profile)}
        for series in (change.old, change.new)
    )
    table = Table(["Phase", "Old", "New", "Change"], range(1, 4))
    for name in after | before:
        old, new = before.get(name, 0), after.get(name, 0)
        table.add(name, duration(old), duration(new), f"{new - old:+z,.3f} s")
    return Section(f"Phases on {describe_input(change.new)}", [table])
