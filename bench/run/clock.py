"""The one clock for every contestant: a whole process, from its start to its exit."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass

from sortbench.run import stopwatch
from sortcore.errors import SortError

_SECONDS_TO_CLEAN_UP = 10


@dataclass(frozen=True)
class Timing:
    status: int
    started: float  # Seconds since the epoch, as in task records.
    seconds: float
    cpu_seconds: float
    peak_memory_bytes: int


def time_process(command: list[str]) -> Timing:
    """Run `command` with our stderr. If we are interrupted, it and its children end first."""
    with subprocess.Popen(
        [sys.executable, "-I", "-S", stopwatch.__file__, *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        try:
            printed, _ = process.communicate()
        except BaseException:
            _stop_group(process)
            raise
    if process.returncode:
        raise SortError(f"The timer ended with status {process.returncode}. Run it again.")
    return Timing(**json.loads(printed))


def _stop_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):  # The group is already empty.
        os.killpg(process.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_CLEAN_UP)
        os.killpg(process.pid, signal.SIGKILL)
