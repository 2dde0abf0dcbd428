"""The in-memory targets. Run `python tests/targets/kernels.py [PART...]` on an idle machine."""

import sys
import timeit
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from harness import race, show

sys.path.insert(0, str(Path(__file__).parents[1]))
import patterns

import gensort
import sortcore
from sortbench.peers import tuned_numpy

ROWS = 10_000_000
NUMBERS = {
    "uint64 uniform": lambda: patterns.numbers("uniform", ROWS, "u8"),
    "int64 normal": lambda: (patterns.normal(ROWS) * 1e15).astype("i8"),
    "float64 uniform": lambda: np.random.default_rng(0).random(ROWS),
    "float64 normal": lambda: patterns.normal(ROWS),
    "uint32 uniform": lambda: patterns.numbers("uniform", ROWS, "u4"),
    "int32 normal": lambda: (patterns.normal(ROWS) * 1e8).astype("i4"),
    "float32 uniform": lambda: np.random.default_rng(0).random(ROWS, "f4"),
    "float32 normal": lambda: patterns.normal(ROWS).astype("f4"),
}


def compare(work, ours, peers, runs=3):
    """Race `ours(threads=...)` on two threads and on one against the peers."""
    contestants = {"2 threads": partial(ours, threads=2), "1 thread": partial(ours, threads=1)}
    show(work, race(contestants | peers, runs=runs))


def records():
    for mode in gensort.MODES:
        rows = gensort.generate(ROWS, mode=mode)
        peers = {"tuned NumPy": partial(tuned_numpy.sort_records, rows)}
        compare(f"sort_records, {mode}", partial(sortcore.sort_records, rows), peers, runs=5)


def record_patterns():
    rows = gensort.generate(ROWS)
    sort = partial(sortcore.sort_records, rows, out=np.zeros_like(rows), threads=2)
    seconds = {}
    for name, make in patterns.KEY_PATTERNS.items():
        rows[:, :10] = make(ROWS, 10, np.random.default_rng(0))
        seconds |= race({name: sort}, runs=3)
    slowest = sorted(seconds, key=seconds.get, reverse=True)[:5]
    show(
        "sort_records, the slowest patterns",
        {name: seconds[name] for name in ["uniform", *slowest]},
    )


def sort():
    for name, make in NUMBERS.items():
        values = make()
        peers = {"np.sort": partial(np.sort, values)}
        compare(f"sort, {name}", partial(sortcore.sort, values), peers, runs=7)


def argsort():
    for name, make in NUMBERS.items():
        values = make()
        peers = {
            "NumPy": values.argsort,
            "Polars": pl.Series(values).arg_sort,
            "pyarrow": partial(pc.sort_indices, pa.array(values)),
        }
        if name != "uint64 uniform":  # It is always the slowest by far.
            del peers["pyarrow"]
        compare(f"argsort, {name}", partial(sortcore.argsort, values), peers)


def structured():
    rows = patterns.structured(ROWS)
    for by, order in {
        ("price",): lambda: rows["price"].argsort(),
        ("shop", "day", "price"): lambda: np.lexsort([rows["price"], rows["day"], rows["shop"]]),
    }.items():
        peers = {"NumPy": lambda order=order: rows.take(order())}
        compare(f"structured by {', '.join(by)}", partial(sortcore.sort, rows, by=by), peers)


def race_tables(work, table, by):
    frame, database = pl.from_arrow(table), duckdb.connect(config={"threads": 2})
    database.register("arrow_rows", table)
    database.execute("create table rows as from arrow_rows")
    peers = {
        "Polars": partial(frame.sort, by),
        "DuckDB": lambda: database.sql(f"from rows order by {', '.join(by)}").to_arrow_table(),
        "pyarrow": partial(table.sort_by, [(name, "ascending") for name in by]),
    }
    slowest = race({"pyarrow": peers.pop("pyarrow")}, runs=1)
    ours = {
        f"{n} thread{'s' * (n > 1)}": partial(sortcore.sort, table, by=by, threads=n)
        for n in (2, 1)
    }
    show(work, race(ours | peers, runs=3) | slowest)


def strings():
    for name, make in patterns.TEXT_PATTERNS.items():
        race_tables(f"Arrow strings, {name}", pa.table({"text": make(ROWS)}), ["text"])


def tables():
    rows = patterns.structured(ROWS)
    table = pa.table({name: rows[name] for name in rows.dtype.names})
    race_tables("table by int, int, float", table, ["shop", "day", "price"])
    table = table.append_column("word", patterns.words(ROWS))
    race_tables("table by string, int, float", table, ["word", "day", "price"])


def best_seconds(call, n):
    number = max(20_000 // n, 1)
    return min(timeit.repeat(call, number=number, repeat=5 if n < 10**6 else 2)) / number


def never_slower(sizes=(10, 100, 1000, 3000, 10**4, 10**5, 10**6), names=patterns.NUMBER_PATTERNS):
    """For each size, show the patterns nearest to the limit, or past it (above 1)."""
    pairs = {sortcore.sort: np.sort, sortcore.argsort: partial(np.argsort, kind="stable")}
    for n in sizes:
        shares = {ours: {} for ours in pairs}
        for name in names:
            for dtype in ("i8", "f4"):
                values = patterns.numbers(name, n, dtype)
                for ours, peer in pairs.items():
                    limit = 1.1 * best_seconds(partial(peer, values), n) + 3e-6
                    shares[ours][f"{name} {dtype}"] = best_seconds(partial(ours, values), n) / limit
        for ours, share in shares.items():
            worst = sorted(share, key=share.get, reverse=True)[:5]
            over = sum(value > 1 for value in share.values())
            cells = "; ".join(f"{name} {share[name]:.2f}" for name in worst)
            print(f"| {ours.__name__}, {n:,} | {over} of {len(share)} over | {cells} |", flush=True)


def never_slower_large():
    never_slower(
        [10**7], ["uniform", "all_equal", "16_values", "dominant_50", "zipf_2", "ascending"]
    )
    values = patterns.numbers("uniform", 10**8)
    compare("sort, 10^8", partial(sortcore.sort, values), {"np.sort": partial(np.sort, values)})


PARTS = [
    records,
    record_patterns,
    sort,
    argsort,
    structured,
    strings,
    tables,
    never_slower,
    never_slower_large,
]

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
