"""Generating and validating beside `zlib.crc32`. Usage: generate_validate.py [FOLDER]

With a folder, it also times the commands on files there.
"""

import sys
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import GRAYSORT, cold, command, race, show

import gensort
import sortcore
import valsort
from sortbench.peers import tuned_numpy

COUNT = 10_000_000


def in_memory():
    records = gensort.generate(COUNT)
    crc32 = {"zlib.crc32": lambda: zlib.crc32(records)}
    for mode in gensort.MODES:
        ours = {"generate_into": lambda mode=mode: gensort.generate_into(records, mode=mode)}
        show(f"Generate 1 GB with checksum, {mode}", race(ours | crc32))
    for mode in ("binary", "skewed-ascii"):
        gensort.generate_into(records, mode=mode)
        ours = {"validate": lambda: valsort.validate(records)}
        show(f"Validate 1 GB, {mode}, unsorted", race(ours | crc32))
        records[:] = tuned_numpy.sort_records(records)
        show(f"Validate 1 GB, {mode}, sorted", race(ours | crc32))


def on_files(folder):
    data, copy = folder / "data", folder / "copy"
    gensort.generate_file(data, COUNT)
    sortcore.sort_file(data, data)
    dd = ("dd", "bs=4000K", "count=245")
    writers = {
        "graysort gen": command(GRAYSORT, "gen", "1GB", copy),
        "gensort": command(Path(GRAYSORT).with_name("gensort"), "-c", COUNT, copy),
        "dd of zeros": command(*dd, "if=/dev/zero", f"of={copy}", "oflag=direct", "conv=fsync"),
    }
    show("Write 1 GB, whole process, synced", race(writers, before=cold(data, copy)))
    readers = {
        "graysort validate": command(GRAYSORT, "validate", data),
        "valsort": command(Path(GRAYSORT).with_name("valsort"), data),
        "dd": command(*dd, f"if={data}", "of=/dev/null", "iflag=direct"),
    }
    show("Validate 1 GB, whole process, cold cache", race(readers, before=cold(data)))


if __name__ == "__main__":
    in_memory()
    for parent in sys.argv[1:]:
        with TemporaryDirectory(dir=parent) as folder:
            on_files(Path(folder))
