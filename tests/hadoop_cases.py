"""Runs the cases in cases/hadoop, which hold what Hadoop 3.4.1 did with the same commands."""

import shlex
import shutil
from pathlib import Path

from programs import run

CASES = Path(__file__).parent / "cases/hadoop"


def run_case(name, folder, *options, status=0):
    """Run a case's commands in `folder`, with `options` added. Return the finished processes."""
    if (CASES / name / "input").exists():
        shutil.copytree(CASES / name / "input", folder / "input")
    results = []
    for line in (CASES / name / "cmd").read_text().splitlines():
        results.append(run("graysort", *shlex.split(line), *options, cwd=folder))
        assert results[-1].returncode == status, results[-1].stderr
    return results


def files_in(folder):
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def expected_files(name):
    return files_in(CASES / name / "expected")
