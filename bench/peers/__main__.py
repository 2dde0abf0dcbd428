"""Sort a file with a peer, and sync it. This imports nothing that the peer does not need."""

import argparse
import fcntl
import os
from importlib import import_module

from sortbench.peers.job import MODULES, PeerJob


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m sortbench.peers", description=__doc__)
    parser.add_argument("peer", choices=MODULES)
    parser.add_argument("inputs", nargs="+", metavar="IN")
    parser.add_argument("-o", "--output", required=True)
    parser.add_argument("--record-size", type=int, default=100)
    parser.add_argument("--key", type=_parse_key, default=(0, 10), metavar="OFFSET:LENGTH")
    parser.add_argument("--memory", type=_parse_size, metavar="SIZE")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--scratch", metavar="DIR")
    options = vars(parser.parse_args())
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As graysort does: it starts faster.
    name = options.pop("peer")
    job = PeerJob(**options)
    try:
        import_module(MODULES[name]).sort_file(job)
    except (MemoryError, OSError) as error:
        parser.exit(1, f"{name}: {error}\n")
    with open(job.output, "rb") as output:
        if hasattr(fcntl, "F_FULLFSYNC"):
            fcntl.fcntl(output, fcntl.F_FULLFSYNC)
        else:
            os.fsync(output)


def _parse_key(text: str) -> tuple[int, int]:
    offset, length = text.split(":")
    return int(offset), int(length)


def _parse_size(text: str) -> int:
    return int(text) if text.isdigit() else int(import_module("sortcore.sizes").parse_size(text))


if __name__ == "__main__":
    main()
