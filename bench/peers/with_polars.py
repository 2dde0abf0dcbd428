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
    order = pl.DataFrame(words).select(pl.arg_sort_by(list(words)))
    return take(records, order.to_series().to_numpy())
