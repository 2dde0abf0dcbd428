"""Runs a command, and prints its exit status, time and use of resources as JSON.

A child starts with its parent's peak memory as its own. So this is a small process of its own,
which imports only the standard library.
"""

import json
import os
import signal
import sys
import time


def main(command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # The command gets it too; outlast its clean-up.
    started, start = time.time(), time.perf_counter()
    child = os.posix_spawnp(
        command[0],
        command,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)],
        setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],  # Python ignores these, and shells expect not.
    )
    _, status, usage = os.wait4(child, 0)
    timing = {
        "seconds": time.perf_counter() - start,
        "started": started,
        "status": os.waitstatus_to_exitcode(status),
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "peak_memory_bytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    }
    print(json.dumps(timing))


if __name__ == "__main__":
    main(sys.argv[1:])
