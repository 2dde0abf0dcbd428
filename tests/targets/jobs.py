"""Times the jobs beside their peers, as whole processes from a cold cache to a synced output.

Usage: jobs.py DIR wordcount|streaming|join|bloom|tiny [SIZE] [RUNS] [csv|parquet] [MEMORY]
SIZE is in bytes, or for a join in rows. Generated inputs stay in DIR for the next call.
"""

import json
import os
import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from harness import GRAYSORT, cold, command, race, show

from sortcore.allocation import available_threads
from sortcore.sizes import parse_size
from sortjobs import BloomFilter

VOCABULARY = 1_000_000
SMALL_ROWS = 1_000_000
CHUNK_ROWS = 1_000_000


def duck(sql, output, memory=None):
    settings = f"set threads={available_threads()}; set preserve_insertion_order=false;"
    if memory:
        settings += f"set memory_limit='{memory}'; set temp_directory='{output}.tmp';"
    code = "import duckdb, os, sys; duckdb.sql(sys.argv[1]); os.fsync(os.open(sys.argv[2], 0))"
    return command(sys.executable, "-c", code, settings + sql, output)


def random_words(count, rng, shortest=2, longest=12):
    offsets = np.append(0, np.cumsum(rng.integers(shortest, longest + 1, count))).astype(np.int32)
    letters = rng.integers(ord("a"), ord("z") + 1, offsets[-1], np.uint8)
    return pa.Array.from_buffers(pa.string(), count, [None, *map(pa.py_buffer, (offsets, letters))])


def zipf_text(path, n_bytes, first_gap=" "):
    """Lines of twelve words, whose frequencies fall as 1 / rank."""
    rng = np.random.default_rng(0)
    words = random_words(VOCABULARY, rng)
    gaps = pa.array(([first_gap] + [" "] * 10 + ["\n"]) * 100_000)
    with path.open("wb") as file:
        while file.tell() < n_bytes:
            ranks = (VOCABULARY ** rng.random(len(gaps))).astype(np.int64) - 1
            text = pc.binary_join_element_wise(words.take(ranks), gaps, "")
            file.write(text.buffers()[2][: pc.sum(pc.binary_length(text)).as_py()])


def made(path, make):
    if not path.exists():
        make(path)
    return path


def wordcount(folder, size="300MB", runs=3):
    text = made(folder / f"words-{size}.txt", lambda path: zipf_text(path, parse_size(size)))
    ours, theirs = folder / "counts", folder / "counts.tsv"
    lines = f"read_csv('{text}', columns={{line: varchar}}, delim='\t', quote='', header=false)"
    words = f"select unnest(string_split(line, ' ')) as word from {lines}"
    counts = f"select word, count(*) from ({words}) group by word order by word"
    contestants = {
        "graysort": command(GRAYSORT, "wordcount", text, ours),
        "DuckDB": duck(f"copy ({counts}) to '{theirs}' (delimiter '\t', header false)", theirs),
    }
    outputs = {"graysort": ours / "part-r-00000", "DuckDB": theirs}
    same_output(f"wordcount, {size}", contestants, cold(text, ours, theirs), outputs, runs)


def streaming(folder, size="1GB", runs=3):
    text = made(folder / f"pairs-{size}.txt", lambda path: zipf_text(path, parse_size(size), "\t"))
    ours, theirs = folder / "streamed", folder / "piped.txt"
    sort = f"sort -s -t '\t' -k1,1 -S 50% --parallel {available_threads()} -T {folder}"
    pipeline = f"cat {text} | {sort} | cat > {theirs} && sync {theirs}"
    job = ["-input", text, "-output", ours, "-mapper", "cat", "-reducer", "cat"]
    contestants = {
        "graysort": command(GRAYSORT, "streaming", *job),
        "GNU sort": command("sh", "-c", pipeline, env=os.environ | {"LC_ALL": "C"}),
    }
    outputs = {"graysort": ours / "part-00000", "GNU sort": theirs}
    same_output(f"streaming, {size}", contestants, cold(text, ours, theirs), outputs, runs)


def same_output(work, contestants, before, outputs, runs):
    sums = set()

    def check(name):
        sums.add(command("cksum", outputs[name])().stdout.split()[0])

    show(work, race(contestants, runs=int(runs), before=before, after=check))
    assert len(sums) == 1, "The outputs differ."


def tables(folder, n_rows, kind, matching=1.0):
    """Donations, of which a share refer to one of a million projects."""
    rng = np.random.default_rng(0)
    ids = rng.permutation(100 * SMALL_ROWS)

    def projects():
        budgets = rng.integers(1, 10**6, SMALL_ROWS)
        yield {
            "project": ids[:SMALL_ROWS],
            "title": random_words(SMALL_ROWS, rng, 8, 24),
            "budget": budgets,
        }

    def donations():
        for start in range(0, n_rows, CHUNK_ROWS):
            count = min(CHUNK_ROWS, n_rows - start)
            yield {
                "donation": np.arange(start, start + count),
                "project": ids[rng.integers(0, int(SMALL_ROWS / matching), count)],
                "cents": rng.integers(1, 100_000, count),
            }

    def save(path, chunks):
        first = pa.table(next(chunks))
        plain = pa.csv.WriteOptions(quoting_style="none")
        with (
            pq.ParquetWriter(path, first.schema)
            if kind == "parquet"
            else pa.csv.CSVWriter(path, first.schema, write_options=plain)
        ) as writer:
            for table in (first, *map(pa.table, chunks)):
                writer.write_table(table)

    large = folder / f"donations-{n_rows}-{matching}.{kind}"
    small = made(folder / f"projects.{kind}", lambda path: save(path, projects()))
    return made(large, lambda path: save(path, donations())), small


def join(folder, n_rows="50000000", runs=3, kind="parquet", memory=None):
    large, small = tables(folder, int(n_rows), kind)
    output = folder / f"joined.{kind}"
    limit = ["--memory", memory] if memory else []
    ours = [GRAYSORT, "join", large, small, "-o", output, "--on", "project", *limit]
    contestants = {
        "graysort": command(*ours),
        "DuckDB": duck(
            f"copy (from '{large}' join '{small}' using (project)) to '{output}'", output, memory
        ),
    }
    if not memory:
        contestants["graysort, repartition"] = command(*ours, "--strategy", "repartition")
    sums = set()

    def check(_):
        digest = "count(*), sum(hash(donation, project, cents, title, budget))"
        sums.add(duckdb.sql(f"select {digest} from '{output}'").fetchall()[0])

    seconds = race(contestants, runs=int(runs), before=cold([large, small], output), after=check)
    show(f"join, {int(n_rows):,} rows of {kind}, {memory or 'in memory'}", seconds)
    assert len(sums) == 1, "The outputs differ."


def bloom(folder, n_rows="50000000"):
    for rate in (0.1, 0.01, 0.001, 0.0001, 0.00001):
        keys = BloomFilter(SMALL_ROWS, rate)
        keys.add(np.arange(SMALL_ROWS))
        measured = keys.contains(np.arange(SMALL_ROWS, 30 * SMALL_ROWS)).mean()
        bits = 8 * keys.nbytes / SMALL_ROWS
        print(f"| rate {rate} | {measured / rate:.2f}x the rate | {bits:.1f} bits a key |")
    large, small = tables(folder, int(n_rows), "parquet", matching=0.01)
    words = [GRAYSORT, "join", large, small, "-o", folder / "joined.parquet", "--on", "project"]
    for more in ([], ["--bloom"]):
        command(*words, "--strategy", "repartition", "--stats", folder / "stats.json", *more)()
        counters = json.loads((folder / "stats.json").read_text())["counters"]
        n_bytes = counters["Join/Shuffled bytes"]
        print(f"| 1% of rows match {' '.join(more)} | {n_bytes:,} bytes shuffled |")


def tiny(folder, runs=7):
    text, output = folder / "tiny.csv", folder / "tiny-output"
    text.write_text("1\n2\n")
    pq.write_table(pa.table({"1": [1, 2]}), table := folder / "tiny.parquet")
    (sums := folder / "tiny.txt").write_text("LongValueSum:a\t1\n")
    ends = ["-output", output, "-mapper", "cat"]
    code = (
        "import sortjobs, sys; add = lambda groups: groups.aggregate(n=('1', 'sum'));"
        "sortjobs.Job(reduce=add, group_by='1').run(*sys.argv[1:])"
    )
    contestants = {
        "import pyarrow, numba": command(sys.executable, "-c", "import pyarrow, numba"),
        "wordcount": command(GRAYSORT, "wordcount", text, output),
        "secondarysort": command(GRAYSORT, "secondarysort", text, output),
        "pi": command(GRAYSORT, "pi", 2, 10),
        "streaming": command(GRAYSORT, "streaming", "-input", text, *ends, "-reducer", "cat"),
        "aggregate": command(GRAYSORT, "streaming", "-input", sums, *ends, "-reducer", "aggregate"),
        "join, CSV": command(GRAYSORT, "join", text, text, "-o", output, "--on", "1"),
        "join, Parquet": command(GRAYSORT, "join", table, table, "-o", output, "--on", "1"),
        "Job": command(sys.executable, "-c", code, table, output),
    }
    contestants["pi"]()  # Compiles it.
    show("tiny inputs", race(contestants, runs=int(runs), before=cold(text, output)))


if __name__ == "__main__":
    directory, name, *arguments = sys.argv[1:]
    targets = {each.__name__: each for each in (wordcount, streaming, join, bloom, tiny)}
    targets[name](Path(directory), *arguments)
