"""Fair timing for the scripts in this folder: contestants take turns, and medians are compared."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from shutil import rmtree

from sortcore.storage.inputs import find_inputs

GRAYSORT = str(Path(sys.executable).with_name("graysort"))


def race(contestants, *, runs=5, before=None, after=None):
    """Return each contestant's median seconds. `before` and `after(name)` are off the clock."""
    seconds = {name: [] for name in contestants}
    for _ in range(runs):
        for name, contestant in contestants.items():
            if before:
                before()
            start = time.perf_counter()
            contestant()
            seconds[name].append(time.perf_counter() - start)
            if after:
                after(name)
    return {name: statistics.median(times) for name, times in seconds.items()}


def show(work, seconds):
    """Print a race as a table row. A ratio above 1 means that the first contestant is faster."""
    (first, ours), *peers = seconds.items()
    cells = [f"{name} {time:.4g} s ({time / ours:.2f}x)" for name, time in peers]
    print(f"| {work} | {first} {ours:.4g} s | {'; '.join(cells)} |", flush=True)


def command(*words, **options):
    """Return a contestant that runs a whole process."""
    words = [str(word) for word in words]
    return lambda: subprocess.run(words, check=True, capture_output=True, **options)


def cold(source, *outputs):
    """Return a `before` step that removes the outputs and evicts the input."""

    def prepare():
        for output in outputs:
            rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
        os.sync()
        for file in find_inputs(source):
            file.evict()

    return prepare
