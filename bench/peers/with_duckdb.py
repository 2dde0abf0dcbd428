"""DuckDB orders the key as integers. Whole records pass through it only if they do not fit."""

import tempfile
from collections.abc import Iterator
from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

from sortbench.peers.arrays import Key, Records, key_words, sort_in_memory, take
from sortbench.peers.job import PeerJob

_BATCH_BYTES = 4 << 20


def sort_file(job: PeerJob) -> None:
    if job.fits_in_memory:
        sort_in_memory(job, partial(sort_records, threads=job.threads))
        return
    try:
        _sort_with_spilling(job)
    except duckdb.OutOfMemoryException as error:
        raise MemoryError(str(error).splitlines()[0]) from None


def sort_records(records: Records, key: Key = (0, 10), threads: int | None = None) -> Records:
    words = key_words(records, key)
    numbers = np.arange(len(records), dtype=np.min_scalar_type(len(records)))
    with _connect(threads=threads) as database:
        keys = database.from_arrow(pa.table(words | {"number": numbers}))
        order = keys.order(", ".join(words)).select("number").to_arrow_table()
    return take(records, order["number"].to_numpy())


def _sort_with_spilling(job: PeerJob) -> None:
    schema = _as_batch(np.empty((0, job.record_size), np.uint8), job.key).schema
    with (
        tempfile.TemporaryDirectory(dir=job.scratch_folder) as scratch,
        _connect(
            threads=job.threads, memory_limit=f"{job.memory}B", temp_directory=scratch
        ) as database,
        open(job.output, "wb") as output,
    ):
        rows = database.from_arrow(pa.RecordBatchReader.from_batches(schema, _read_batches(job)))
        ordered = rows.order(", ".join(schema.names[:-1])).select("record")
        for batch in ordered.to_arrow_reader(_rows_per_batch(job)):
            output.write(batch["record"].buffers()[2][: len(batch) * job.record_size])


def _connect(**settings: str | int | None) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={name: value for name, value in settings.items() if value})
    database.execute("SET enable_progress_bar = false")
    return database


def _read_batches(job: PeerJob) -> Iterator[pa.RecordBatch]:
    for path in job.inputs:
        with open(path, "rb") as file:
            while data := file.read(_rows_per_batch(job) * job.record_size):
                yield _as_batch(np.frombuffer(data, np.uint8).reshape(-1, job.record_size), job.key)


def _as_batch(records: Records, key: Key) -> pa.RecordBatch:
    kind = pa.binary(records.shape[1])
    whole = pa.Array.from_buffers(kind, len(records), [None, pa.py_buffer(records)])
    return pa.record_batch(key_words(records, key) | {"record": whole})


def _rows_per_batch(job: PeerJob) -> int:
    return max(1, _BATCH_BYTES // job.record_size)
