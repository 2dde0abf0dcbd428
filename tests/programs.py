"""Runs the installed commands, as users do."""

import subprocess
import sys
from pathlib import Path


def path_of(program):
    return Path(sys.executable).with_name(program)


def run(program, *arguments, **options):
    """Return the finished process, with its output as text unless `text=False`."""
    words = [path_of(program), *map(str, arguments)]
    return subprocess.run(words, **{"capture_output": True, "text": True, "timeout": 120} | options)
