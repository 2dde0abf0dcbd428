"""Polars orders the key as integers, and NumPy gathers the records."""

import os

from sortbench.peers.arrays import Key, Records, key_words, sort_in_memory, take
from sortbench.peers.job import PeerJob


def sort_file(job: PeerJob) -> None:
    if job.threads:
        os.environ["POLARS_MAX_THREADS"] = str(job.threads)
    sort_in_memory(job, sort_records)


def sort_records(records: Records, key: Key = (0, 10)) -> Records:
    import polars as pl  # Not sooner: it reads its thread limit on import.

    words = key_words(records, key)
    table = pl.DataFrame(words)
    if key[1] > 12:
        return take(records, table.select(pl.arg_sort_by(list(words))).to_series().to_numpy())
    # The key and a 32-bit row number fit one integer, which sorts twice as fast as two columns.
    packed = pl.lit(0, pl.UInt128)
    for name, word in words.items():
        packed = packed * pl.lit(256**word.itemsize, pl.UInt128) + pl.col(name).cast(pl.UInt128)
    packed = packed * pl.lit(1 << 32, pl.UInt128) + pl.col("index").cast(pl.UInt128)
    numbers = packed.sort().cast(pl.UInt32, wrap_numerical=True)
    return take(records, table.with_row_index().select(numbers).to_series().to_numpy())
