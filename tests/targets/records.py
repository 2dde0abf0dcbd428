"""The record sort from file to file, beside its peers and beside bare I/O.

Usage: python tests/targets/records.py FOLDER [SECTION...]. It needs 35 GB free in FOLDER.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import GRAYSORT, cold, command, race, show

sys.path.append(str(Path(__file__).parents[1]))
import patterns

import gensort
import sortcore
import valsort
from sortcore.buffers import BufferPool
from sortcore.storage.files import LocalFile
from sortcore.storage.outputs import open_output
from sortcore.storage.writers import BLOCK_BYTES, Block
from sortcore.timeline import Timeline
from sortcore.workers import Workers

GB = 10**7  # records


class Contest:
    """One input, and races on it in which every output is validated."""

    def __init__(self, folder, n_records=None, mode="binary", name="in", **layout):
        self.source, self.out, self.layout = folder / name, folder / "out", layout
        if n_records:
            self.checksum = gensort.generate_file(self.source, n_records, mode=mode)
        else:
            self.checksum = valsort.validate(self.source, **layout).checksum
        self.options = [f"--{key.replace('_', '-')}={value}" for key, value in layout.items()]

    def ours(self, *options):
        return command(GRAYSORT, "sort", self.source, "-o", self.out, *self.options, *options)

    def peer(self, name, *options):
        program = [sys.executable, "-m", "sortbench.peers", name]
        return command(*program, self.source, "-o", self.out, *self.options, *options)

    def read_then_write(self):
        """The floor: the product's fastest reads and writes, with no process to start."""
        file, pool = LocalFile(str(self.source)), BufferPool()
        offsets = range(0, file.size, BLOCK_BYTES)
        lengths = [min(BLOCK_BYTES, file.size - offset) for offset in offsets]
        with Workers(4) as workers:
            workers.run(lambda job: len(file.read(*job, pool)), zip(offsets, lengths, strict=True))
            with open_output(str(self.out)) as output, output.create(Timeline()) as writer:
                writer.write_blocks((Block(length, len) for length in lengths), workers)

    def validate(self, name):
        if name != "floor":
            assert valsort.validate(self.out, checksum=self.checksum, **self.layout).is_valid

    def race(self, contestants, runs):
        return race(contestants, runs=runs, before=cold(self.source, self.out), after=self.validate)


def start_up(folder):
    contest = Contest(folder, 1000)
    bare = command(sys.executable, "-c", "import numpy")
    show("1,000 records", race({"graysort": contest.ours(), "import numpy": bare}, runs=21))


def one_pass(folder, size=1, runs=7):
    contest = Contest(folder, size * GB)
    contestants = {"graysort": contest.ours(), "floor": contest.read_then_write}
    show(f"{size} GB", contest.race(contestants | {"NumPy": contest.peer("numpy")}, runs))


def one_pass_large(folder):
    one_pass(folder, 10, runs=3)


def key_kinds(folder):
    (folder / "in").mkdir()
    modes = ("binary", "ascii", "skewed", "skewed-ascii")
    contests = {mode: Contest(folder, GB, mode, name=f"in/{mode}") for mode in modes}
    for memory in ("16GB", "256MB"):
        sorts = {mode: contest.ours("--memory", memory) for mode, contest in contests.items()}
        before = cold(folder / "in", folder / "out")
        seconds = race(sorts, before=before, after=lambda mode: contests[mode].validate(mode))
        show(f"1 GB, {memory}", seconds)


def two_pass(folder):
    for size in (1, 10):
        contest = Contest(folder, size * GB)
        limits = ["16GB", "128MB"] + ["1GB"] * (size > 1)
        show(f"{size} GB", contest.race({m: contest.ours("--memory", m) for m in limits}, runs=3))


def two_pass_peers(folder):
    contest, limit = Contest(folder, 10 * GB, "ascii"), ("--memory", "1GB")
    peers = {name: contest.peer(name, *limit) for name in ("duckdb", "gnu-sort")}
    show("10 GB under 1GB", contest.race({"graysort": contest.ours(*limit)} | peers, runs=1))


def hostile_keys(folder):
    for pattern in patterns.KEY_PATTERNS:
        patterns.records(pattern, GB // 2).tofile(folder / "in")
        contest = Contest(folder, record_size=100)
        limits = {memory: contest.ours("--memory", memory) for memory in ("2GB", "64MB")}
        show(f"500 MB {pattern}", contest.race(limits, runs=2))


def layouts(folder):
    for size, key_length in ((16, 1), (16, 8), (64, 64), (256, 32), (4096, 4), (4096, 64)):
        patterns.records("uniform", 5 * 10**8 // size, size, (0, key_length)).tofile(folder / "in")
        contest = Contest(folder, record_size=size, key=f"0:{key_length}")
        peers = {name: contest.peer(name) for name in ("numpy", "pyarrow", "duckdb", "polars")}
        seconds = contest.race({"graysort": contest.ours()}, 3) | contest.race(peers, runs=1)
        show(f"500 MB, size {size}, key {key_length}", seconds)


def serial_share(folder):
    """The calling thread does all that is not parallel, and also takes its share of tagging."""
    contest = Contest(folder, 4 * GB)
    for memory in ("16GB", "16GB", "1GB"):
        cold(contest.source, contest.out)()
        serial, total = time.thread_time(), time.process_time()
        sortcore.sort_file(contest.source, contest.out, memory=memory)
        serial, total = time.thread_time() - serial, time.process_time() - total
        print(f"| 4 GB, {memory} | serial {serial:.3f} s | all threads {total:.3f} s |")


SECTIONS = [
    start_up,
    one_pass,
    one_pass_large,
    key_kinds,
    two_pass,
    two_pass_peers,
    hostile_keys,
    layouts,
    serial_share,
]

if __name__ == "__main__":
    for section in SECTIONS:
        if section.__name__ in (sys.argv[2:] or [section.__name__]):
            with TemporaryDirectory(dir=sys.argv[1]) as folder:
                section(Path(folder))
