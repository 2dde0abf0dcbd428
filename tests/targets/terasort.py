"""`terasort`, 50 files to 25, beside `graysort sort`. Usage: terasort.py FOLDER SIZE [RUNS]"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import GRAYSORT, cold, command, race, show

import gensort
import valsort
from sortcore.sizes import parse_size
from sortjobs.tera import teragen


def main(folder, size, runs=3):
    parts, whole, out = folder / "parts", folder / "whole", folder / "out"
    rows = parse_size(size) // 100
    checksum = teragen(rows, parts, maps=50)
    contestants = {
        "terasort": command(GRAYSORT, "terasort", "-Dmapred.reduce.tasks=25", parts, out),
        "sort, 50 files to 1": command(GRAYSORT, "sort", parts, "-o", out),
    }
    if rows <= 50_000_000:  # A second copy of a larger input would take much of a small disk.
        gensort.generate_file(whole, rows, mode="teragen")
        contestants["sort, 1 file to 1"] = command(GRAYSORT, "sort", whole, "-o", out)

    def check(_):
        assert valsort.validate(out, checksum=checksum).is_valid

    before = cold([path for path in (parts, whole) if path.exists()], out)
    race(contestants, runs=1, before=before)  # The first run pays for touching fresh memory.
    seconds = race(contestants, runs=int(runs), before=before, after=check)
    show(f"{size}, 50 files to 25, cold cache, whole process", seconds)


if __name__ == "__main__":
    with TemporaryDirectory(dir=sys.argv[1]) as folder:
        main(Path(folder), *sys.argv[2:])
