"""Groups pairs of integers by the first, and orders each group by the second."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sortcore.buffers import Bytes
from sortcore.errors import SortError
from sortjobs.model.functions import Step
from sortjobs.model.groups import marked
from sortjobs.model.job import Job
from sortjobs.model.task import Task
from sortjobs.text.pairs import PAIRS, to_pairs

NUMBERS = pa.schema([("first", pa.int32()), ("second", pa.int32())])
RULE = "-" * 48 + "\n"


def read_numbers(blocks: Iterator[Bytes], task: Task) -> Iterator[pa.RecordBatch]:
    """A missing second number is 0. Further words and blank lines are ignored."""
    for block in blocks:
        try:
            lines = pc.ascii_trim(to_pairs(block, b"", 0)["key"].view(pa.string()), " \t\f")
            lines = lines.filter(pc.not_equal(lines, ""))
            padded = pc.binary_join_element_wise(lines, "0", " ")
            words = pc.ascii_split_whitespace(padded, max_splits=2)
            numbers = [pc.ascii_ltrim(pc.list_element(words, idx), "+") for idx in (0, 1)]
            yield pa.record_batch([each.cast(pa.int32()) for each in numbers], NUMBERS)
        except pa.ArrowInvalid as error:
            raise SortError(f"{task}: each line must start with 32-bit integers. {error}") from None


def hash_of_first(batch: pa.RecordBatch) -> NDArray[np.int64]:
    wrapped: NDArray[np.int32] = batch["first"].to_numpy() * np.int32(127)
    return np.abs(wrapped.astype(np.int64))


def rule_off_groups(batches: Iterator[pa.RecordBatch], task: Task) -> Iterator[pa.RecordBatch]:
    for batch, starts in marked(batches, task):
        is_start = np.zeros(len(batch), bool)
        is_start[starts] = True
        first, second = (numbers.cast(pa.string()) for numbers in batch)
        ruled = pc.binary_join_element_wise(pc.if_else(is_start, RULE, ""), first, "")
        yield pa.record_batch([ruled, second], PAIRS)


def secondarysort(reducers: int = 1) -> Job:
    return Job(
        map=Step(read_numbers),
        reduce=Step(rule_off_groups),
        partition_by=hash_of_first,
        group_by="first",
        sort_by="second",
        reducers=reducers,
        map_schema=NUMBERS,
        output_schema=PAIRS,
    )
