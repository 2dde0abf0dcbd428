"""Lines, CSV and Parquet beside GNU sort, DuckDB and Polars: whole process, cold, synced.

    python tests/targets/tables.py DIR SIZE [--memory 512MB] [--runs N] [--only WORK,...]

Every file holds the same table of orders, which takes SIZE as CSV. Polars has no memory limit, so
it takes part only without --memory.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import GRAYSORT, cold, command, race, show

from sortcore.allocation import available_threads
from sortcore.sizes import parse_size
from sortcore.workspace import default_memory

ROW_BYTES = 108
ORDERS = """
    select
        md5(i::varchar)[:12] || '@' || ['example.org', 'mail.test'][1 + i % 2] as email,
        i as id,
        (hash(i, 1) % 100000000)::bigint as customer,
        ['Brazil', 'China', 'France', 'Germany', 'India', 'Japan', 'Kenya', 'Mexico', 'Spain',
         'United Kingdom', 'United States'][1 + (hash(i, 2) % 11)::int] as country,
        (hash(i, 3) % 1000000) / 100 as amount,
        date '2015-01-01' + (hash(i, 4) % 3650)::int as day,
        repeat('note ', 1 + (hash(i, 5) % 7)::int) || md5((-i)::varchar)[:18] as comment
    from range({n_rows}) t(i)
"""
DUCKDB = """
import sys, duckdb
source, output, order, memory, threads, scratch = sys.argv[1:]
config = {"memory_limit": memory + "B", "threads": threads, "temp_directory": scratch}
query = f"copy (from '{source}' order by {order}) to '{output}'"
duckdb.connect(config=config).execute(query)
"""
POLARS = """
import sys, polars
source, output, order = sys.argv[1:]
terms = [term.split() for term in order.split(",")]
kind = source.rpartition(".")[2]
rows = getattr(polars, f"scan_{kind}")(source)
rows = rows.sort([term[0] for term in terms], descending=[len(term) > 1 for term in terms])
getattr(rows, f"sink_{kind}")(output, **({"compression": "snappy"} if kind == "parquet" else {}))
"""
THREE_KEYS = "country,day:desc,amount"
WORKS = {
    "lines": ("csv", ["--format", "lines"], []),
    "field": ("csv", ["--format", "lines", "-t", ",", "--by", "3:number"], ["-t", ",", "-k3,3n"]),
    "csv1": ("csv", ["--by", "customer"], None),
    "csv3": ("csv", ["--by", THREE_KEYS], None),
    "parquet1": ("parquet", ["--by", "customer"], None),
    "parquet3": ("parquet", ["--by", THREE_KEYS], None),
}


def make_input(folder, size, extension):
    path = folder / f"orders-{size}.{extension}"
    if not path.exists():
        import duckdb

        query = ORDERS.format(n_rows=parse_size(size) // ROW_BYTES)
        duckdb.execute("set enable_progress_bar = false")
        duckdb.execute(f"copy ({query}) to '{path}'")
    return path


def synced(contestant, output):
    def run():
        contestant()
        with open(output, "rb") as file:
            os.fsync(file.fileno())

    return run


def peers(source, output, ours, gnu, memory):
    threads, limit = available_threads(), parse_size(memory or default_memory())
    if gnu is not None:
        words = ["-s", "-S", f"{limit}b", f"--parallel={threads}", "-T", output.parent, *gnu]
        environment = os.environ | {"LC_ALL": "C"}
        return {"GNU sort": command("sort", *words, "-o", output, source, env=environment)}
    order, python = ours[-1].replace(":", " "), [sys.executable, "-c"]
    scratch = output.parent / "duckdb"
    found = {"DuckDB": command(*python, DUCKDB, source, output, order, limit, threads, scratch)}
    if not memory:
        found["Polars"] = command(*python, POLARS, source, output, order)
    return found


def measure(work, arguments):
    extension, options, gnu = WORKS[work]
    source = make_input(arguments.folder, arguments.size, extension)
    output, stats = arguments.folder / f"out.{extension}", arguments.folder / "stats.json"
    limit = ["--memory", arguments.memory] if arguments.memory else []
    words = [GRAYSORT, "sort", source, "-o", output, *options, *limit, "--stats", stats]
    peaks, checked = [], []

    def ours():
        process = subprocess.Popen(["/usr/bin/time", "-f", "%M", *words], stderr=subprocess.PIPE)
        peaks.append(int(process.communicate()[1].split()[-1]) * 1024)

    def check(name):
        if name == "graysort" and not checked:
            checked.append(command(GRAYSORT, "validate", output, "--input", source, *options)())

    others = {} if arguments.alone else peers(source, output, options, gnu, arguments.memory)
    contestants = {"graysort": ours} | {name: synced(run, output) for name, run in others.items()}
    seconds = race(contestants, runs=arguments.runs, before=cold(source, output), after=check)
    show(f"{work}, {arguments.size}, {arguments.memory or 'in memory'}", seconds)
    result = json.loads(stats.read_text())
    print(f"  peak {max(peaks) / 1e6:.0f} MB, scratch {result['peak_scratch_bytes'] / 1e6:.0f} MB")
    output.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("size")
    parser.add_argument("--memory")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default=",".join(WORKS))
    parser.add_argument("--alone", action="store_true", help="Leave the peers out.")
    arguments = parser.parse_args()
    for work in arguments.only.split(","):
        measure(work, arguments)
