"""What the report says, in order: the verdict, the rate, the limits, the rules and the context."""

from sortbench.report import analysis, extras
from sortbench.report.document import (
    Document,
    Section,
    Table,
    Text,
    Tone,
    count,
    duration,
    number,
    speed,
)
from sortbench.report.record import MB, Report, Series, tb_per_min
from sortbench.report.references import PUBLISHED_CHECKSUMS, RECORD_HOLDERS
from sortbench.report.rules import GRAYSORT_BYTES, check_rules
from sortcore.sizes import format_size

LIMITS = "What limited it"
_STATUS_TONES: dict[str, Tone] = {"met": "good", "not met": "bad", "not checked": "faint"}


def describe(report: Report) -> Document:
    """Lay the report out. Without a valid output there is no rate, nor anything derived from it."""
    sections = [_verdict(report.headline)]
    if report.valid:
        sections += [_rate(report), *extras.sections(report), _limits(report)]
    sections.append(_rules(report))
    if report.valid:
        sections.append(_record_holders(report))
    return Document(_title(report), _summary(report), [*sections, _setting(report)])


def _title(report: Report) -> str:
    series = report.headline
    if report.minute:
        kind = "MinuteSort-style"
    else:
        kind = "GraySort-style" if series.bytes < GRAYSORT_BYTES else "Unofficial GraySort"
    return f"{kind} run: {extras.describe_input(series)}"


def _summary(report: Report) -> Text:
    series = report.headline
    if series.fault:
        return Text(f"NOT VALID, so there is no rate. {series.fault}", "bad")
    return Text(
        f"Valid: {format_size(series.bytes)} sorted in {duration(series.seconds)}, "
        f"{number(tb_per_min(series.rate))} TB/min ({speed(series.rate)})"
        f"{', cached input' if series.was_cached else ''}",
        "good",
    )


def _verdict(series: Series) -> Section:
    run, source = series.runs[-1], series.input  # A run that fails is the last.
    table = Table()
    table.add("Order", Text(run.disorder, "bad") if run.disorder else Text("sorted", "good"))
    if run.output:
        records = f"{source.records:,} in, {run.output.records:,} out"
        table.add("Records", Text(records, _agreement(run.output.records, source.records)))
    table.add("Input checksum", source.checksum)
    if run.output:
        checksum = run.output.checksum
        table.add("Output checksum", Text(checksum, _agreement(checksum, source.checksum)))
    if reference := series.reference_checksum:
        is_published = (series.data, source.records) in PUBLISHED_CHECKSUMS
        label = "Published checksum" if is_published else "Known checksum"
        table.add(label, Text(reference, _agreement(reference, source.checksum)))
    if not run.disorder:
        table.add("Duplicate keys", f"{run.duplicate_keys:,}")
    return Section("Verdict", [table])


def _agreement(found: object, expected: object) -> Tone:
    return "good" if found == expected else "bad"


def _rate(report: Report) -> Section:
    series = report.headline
    rates = Table(["", "TB/min", "MB/s"], range(1, 3))
    for label, divisor in (
        ("Total", 1),
        (f"Per node ({report.n_hosts:,})", report.n_hosts),
        (f"Per core ({report.n_cores:,})", report.n_cores),
    ):
        rate = series.rate / divisor
        tone: Tone = "plain" if rates.rows else "strong"
        rates.add(label, number(tb_per_min(rate)), number(rate / MB), tone=tone)

    facts = Table()
    if len(series.runs) == 1:
        facts.add("Time", f"{duration(series.seconds)} in one run; --runs N gives a spread")
    else:
        facts.add("Median", f"{duration(series.seconds)}, with a spread of {series.spread:.1%}")
        facts.add("Runs", ", ".join(duration(run.seconds) for run in series.runs))
    if series.was_cached:
        facts.add("Cached input", Text("The input was in memory, so no disk read it", "bad"))
    if report.skew_ratio is not None:
        facts.add("Skewed keys", f"{report.skew_ratio:.2f}x the time of uniform keys")
    if report.cost_per_tb is not None:
        price = f"${report.price_per_hour:g} an hour"
        facts.add("Cost", f"${number(report.cost_per_tb)} per TB sorted, at {price}")
    return Section("Rate", [rates, facts, Text(_clock(report), "faint")])


def _clock(report: Report) -> str:
    text = (
        f"The clock covers the whole graysort {report.program} process, from start-up until the "
        "output is synced. Generating and validating are outside it"
    )
    if report.joined_cluster:
        return f"{text}, and so is starting the cluster."
    return f"{text}; starting Ray is inside." if report.engine == "ray" else f"{text}."


def _limits(report: Report) -> Section:
    series, profile = report.headline, report.headline.profile
    phases = Table(["Phase", "Data", "MB/s", "Time"], range(1, 4))
    for phase in analysis.phases(profile):
        has_rate = phase.bytes and phase.seconds
        phases.add(
            phase.name,
            format_size(phase.bytes) if phase.bytes else "",
            number(phase.bytes / phase.seconds / MB) if has_rate else "",
            duration(phase.seconds),
            bar=phase.seconds / profile.seconds,
        )
    which = " These are from the run nearest the median." if len(series.runs) > 1 else ""
    note = Text(f"Phases overlap, so their times can add up to more than the run.{which}", "faint")
    verdict = Text(analysis.bottleneck(report), "strong")
    return Section(LIMITS, [verdict, _resources(report), phases, note])


def _resources(report: Report) -> Table:
    series, profile = report.headline, report.headline.profile
    table = Table()
    for disk in series.disks:
        rates = {"reads": disk.read_rate, "writes": disk.write_rate}
        if measured := [f"{verb} {speed(rate)}" for verb, rate in rates.items() if rate]:
            label = "Storage" if len(series.disks) == 1 else f"Storage ({', '.join(disk.roles)})"
            table.add(label, " and ".join(measured) + " by itself")
    if share := analysis.storage_share(series):
        limit = f"{duration(share * series.seconds)} for the sort's reads and writes"
        table.add("Storage limit", f"{limit}; the whole run reached {share:.0%} of that rate")
    if (share := analysis.cpu_share(report)) is not None:
        whose = ", by all processes on the hosts" if report.engine == "ray" else ""
        table.add(
            "CPU use", f"{share:.0%} of {count(report.n_cores, 'core')} over the whole run{whose}"
        )
    if memory := max(run.peak_memory_bytes or 0 for run in series.runs):
        whose = ", with the mapped input" if profile.plan == "one-pass" else ""
        whose = ", in the driver" if report.engine == "ray" else whose
        table.add("Peak memory", f"{format_size(memory)}{whose}")
    scratch = max(run.peak_scratch_bytes for run in series.runs)
    table.add("Peak scratch", format_size(scratch) if scratch else "none")
    table.add("Plan", f"{profile.plan}: {profile.reason}")
    if imbalance := analysis.imbalance(profile):
        ranges = count(len(profile.range_rows), "key range")
        table.add("Balance", f"{ranges}; the largest is {imbalance:.2f}x the mean")
    return table


def _rules(report: Report) -> Section:
    tables = {
        "Indy": Table(["Indy and Daytona", "Status", "Evidence"]),
        "Daytona": Table(["Daytona only", "Status", "Evidence"]),
    }
    for rule in check_rules(report):
        status = Text(rule.status, _STATUS_TONES[rule.status])
        tables[rule.category].add(
            rule.rule + ("" if rule.confirmed else " *"), status, rule.evidence
        )
    note = (
        "This is not an official result: only the Sort Benchmark's committee gives those. "
        "Rules marked * were not confirmed against the official text."
    )
    return Section("Rules", [*tables.values(), Text(note, "faint")])


def _record_holders(report: Report) -> Section:
    ours = (Text("This run", "strong"), report.headline.rate, report.n_hosts, report.n_cores)
    entries = [
        (Text(holder.name, link=holder.source), holder.rate, holder.nodes, holder.cores)
        for holder in RECORD_HOLDERS
    ]
    table = Table(["", "TB/min", "Nodes", "MB/s per node", "MB/s per core"], range(1, 5))
    for name, rate, nodes, cores in (ours, *entries):
        per_node, per_core = number(rate / nodes / MB), number(rate / cores / MB)
        table.add(name, number(tb_per_min(rate)), f"{nodes:,}", per_node, per_core, tone=name.tone)
    note = (
        "Those records sorted 100 TB across a network, on the hardware of their day. "
        "A smaller run on fewer nodes is easier work."
    )
    return Section("Beside the GraySort records", [table, Text(note, "faint")])


def _setting(report: Report) -> Section:
    series = report.headline
    table = Table()
    table.add("Command", report.command)
    table.add("Date", report.created)
    table.add("Versions", ", ".join(" ".join(pair) for pair in report.versions.items()))
    for processor, cores, system in sorted(
        {(n.processor, n.cores, n.system) for n in report.nodes}
    ):
        table.add("Processor", f"{processor}, {count(cores, 'core')} allowed; {system}")
    available = format_size(min(node.memory_bytes for node in report.nodes))
    memory = f"{format_size(series.profile.memory_limit)} of memory ({available} available)"
    each = ", on each node" if len(report.nodes) > 1 else ""
    table.add("Limits", f"{count(series.profile.threads, 'thread')} and {memory}{each}")
    for disk in series.disks:
        table.add("File system", f"{disk.file_system} at {disk.folder} ({', '.join(disk.roles)})")
    return Section("Setting", [table])
