"""The geometry of the page's charts. Positions are percentages, so a chart fits any width."""

import math
from dataclasses import dataclass

import numpy as np

from sortbench.report import analysis
from sortbench.report.record import MB, Profile, Task

_TRANSFER_PHASES = ("read", "send", "spill", "reload", "write")
_N_STEPS = 50
_MAX_COLUMNS = 200
_MAX_BARS = 3000  # With more, the page grows and shows nothing new.

Ticks = list[tuple[float, str]]  # Position and label.


@dataclass(frozen=True)
class Lane:
    label: str
    bars: list[tuple[str, float, float]]  # Phase, left edge and width.


@dataclass(frozen=True)
class Plot:
    ticks: Ticks  # Along the vertical axis.
    heights: dict[str, list[float]]  # For each curve, in equal steps from left to right.


def ticks(largest: float, unit: str = "") -> Ticks:
    """Return about five round values from 0 up to `largest`."""
    power = 10 ** math.floor(math.log10(largest / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 > largest)
    values = (at * step for at in range(int(largest / step) + 1))
    return [(100 * value / largest, f"{value:,.10g}{unit}") for value in values]


def phase_lanes(profile: Profile) -> list[Lane]:
    """One lane for each phase. Tasks that overlap are drawn over each other, and look darker."""
    start_up, *_, leaving = analysis.phases(profile)
    groups = {
        start_up.name: [Task(start_up.name, "", 0, start_up.seconds, 0)],
        **analysis.tasks_by(profile, lambda task: task.phase),
        leaving.name: [
            Task(leaving.name, "", profile.seconds - leaving.seconds, profile.seconds, 0)
        ],
    }
    return _lanes(groups, profile.seconds)


def node_lanes(profile: Profile) -> list[Lane]:
    groups = analysis.tasks_by(profile, lambda task: task.node)
    return _lanes(dict(sorted(groups.items())), profile.seconds) if len(groups) > 1 else []


def throughput(profile: Profile) -> Plot | None:
    """MB/s of the phases that move data, with each task's bytes spread evenly over its time."""
    edges = np.linspace(0, profile.seconds, _N_STEPS + 1)
    moved: dict[str, np.typing.NDArray[np.float64]] = {}
    for task in profile.tasks:
        if task.phase in _TRANSFER_PHASES and task.bytes and task.end > task.start:
            done = np.interp(edges, [task.start, task.end], [0, task.bytes])
            moved[task.phase] = moved.get(task.phase, 0) + np.diff(done)
    return _plot({phase: (steps / edges[1] / MB).tolist() for phase, steps in moved.items()})


def range_sizes(profile: Profile) -> Plot | None:
    """Each range as a percentage of the mean. A column for several shows the largest."""
    if not any(profile.range_rows):
        return None
    shares = 100 * np.array(profile.range_rows, float) / np.mean(profile.range_rows)
    columns = np.array_split(shares, min(len(shares), _MAX_COLUMNS))
    return _plot({"ranges": [float(column.max()) for column in columns]}, "%")


def _plot(curves: dict[str, list[float]], unit: str = "") -> Plot | None:
    top = 1.08 * max((max(values) for values in curves.values()), default=0)
    if not top:
        return None
    heights = {name: [round(100 * y / top, 2) for y in values] for name, values in curves.items()}
    return Plot(ticks(top, unit), heights)


def _lanes(groups: dict[str, list[Task]], seconds: float) -> list[Lane]:
    budget = max(_MAX_BARS // len(groups), 20)
    lanes = []
    for label, tasks in groups.items():
        bars = [(task.phase, task.start, task.end) for task in tasks]
        if len(bars) > budget:
            bars = [
                (phase, start, end)
                for phase in dict.fromkeys(task.phase for task in tasks)
                for start, end in analysis.spans(
                    [task for task in tasks if task.phase == phase], seconds / budget
                )
            ]
        scale = 100 / seconds
        placed = [(phase, start * scale, (end - start) * scale) for phase, start, end in bars]
        lanes.append(Lane(label, placed))
    return lanes
