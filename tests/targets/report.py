"""What collecting a report's figures costs the sort: `python tests/targets/report.py DIR`."""

import sys
import tempfile
from pathlib import Path

from harness import GRAYSORT, cold, command, race, show

import gensort

with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder:
    source, output, stats = (Path(folder, name) for name in ("input", "output", "stats"))
    gensort.generate_file(source, 10**7)
    for work, limits in ("one pass", []), ("two passes", ["--memory=256MB"]):
        sort = [GRAYSORT, "sort", source, "-o", output, "--quiet", *limits]
        contestants = {"plain": command(*sort), "with --stats": command(*sort, "--stats", stats)}
        show(f"1 GB, {work}", race(contestants, runs=15, before=cold(source, output)))
