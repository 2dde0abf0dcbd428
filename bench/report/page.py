"""The report as one HTML page, with no script and nothing to fetch."""

import jinja2

from sortbench.report import analysis, charts
from sortbench.report.document import Table, Text, duration, number
from sortbench.report.record import MB, Report, tb_per_min
from sortbench.report.sections import LIMITS, describe


def to_html(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sortbench.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: Text(value) if type(value) is str else value,
    )
    environment.tests["table"] = lambda part: isinstance(part, Table)
    profile = report.headline.profile
    return environment.get_template("page.jinja").render(
        document=describe(report),
        tiles=_tiles(report) if report.valid else [],
        charts_follow=LIMITS,
        time_ticks=charts.ticks(profile.seconds, " s"),
        phase_lanes=charts.phase_lanes(profile),
        node_lanes=charts.node_lanes(profile),
        throughput=charts.throughput(profile),
        range_sizes=charts.range_sizes(profile),
        n_ranges=len(profile.range_rows),
    )


def _tiles(report: Report) -> list[tuple[str, str]]:
    series = report.headline
    tiles = [
        (number(tb_per_min(series.rate)), "TB/min" + ", cached input" * series.was_cached),
        (number(series.rate / MB), "MB/s"),
        (
            duration(series.seconds),
            f"median of {len(series.runs)}" if series.runs[1:] else "one run",
        ),
    ]
    if share := analysis.storage_share(series):
        tiles.append((f"{share:.0%}", "of the storage's limit"))
    return tiles
