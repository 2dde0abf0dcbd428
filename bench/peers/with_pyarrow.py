"""pyarrow orders the key as integers, and NumPy gathers the records."""

import pyarrow as pa
import pyarrow.compute as pc

from sortbench.peers.arrays import Key, Records, key_words, sort_in_memory, take
from sortbench.peers.job import PeerJob


def sort_file(job: PeerJob) -> None:
    if job.threads:
        pa.set_cpu_count(job.threads)
    sort_in_memory(job, sort_records)


def sort_records(records: Records, key: Key = (0, 10)) -> Records:
    words = key_words(records, key)
    order = pc.sort_indices(pa.table(words), [(name, "ascending") for name in words])
    return take(records, order.to_numpy().view("i8"))
