"""What collecting a report's figures costs the sort: `python tests/targets/report.py DIR`.

The cost is below the noise between two whole sorts, so its two parts are also timed alone.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import GRAYSORT, cold, command, race, show

import gensort
import sortcore
from sortbench.commands.stats import save_stats
from sortcore.timeline import Timeline


def record_tasks(count):
    timeline = Timeline()
    for _ in range(count):
        with timeline.task("read"):
            pass


with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
    source, output, stats = (Path(folder, name) for name in ("input", "output", "stats"))
    gensort.generate_file(source, 10**7)
    for work, memory in ("one pass", "4GB"), ("two passes", "256MB"):
        tasks = []
        result = sortcore.sort_file(source, output, memory=memory, progress=tasks.append)
        sort = [GRAYSORT, "sort", source, "-o", output, "--quiet", "--memory", memory]
        sorts = {"plain": command(*sort), "with --stats": command(*sort, "--stats", stats)}
        parts = {
            "recording alone": partial(record_tasks, len(tasks)),
            "saving alone": partial(save_stats, result, stats),
        }
        show(f"1 GB, {work}", race(sorts, runs=9, before=cold(source, output)) | race(parts))
