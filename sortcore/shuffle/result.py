"""What a sort or a job did."""

from dataclasses import dataclass, field

from sortcore.shuffle.plan import Plan
from sortcore.timeline import TaskRecord


@dataclass
class SortResult:
    plan: Plan
    part_rows: list[int]  # The rows that each part received, before any reduce step.
    bytes: int  # Written to the output.
    range_rows: list[int] = field(default_factory=list)  # Empty unless the input was partitioned.
    peak_scratch_bytes: int = 0
    rows: int = 0
    tasks: list[TaskRecord] = field(default_factory=list)
    counters: dict[str, int] = field(default_factory=dict)
