import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from patterns import NUMBER_PATTERNS, numbers

import sortcore
from sortcore import SortError
from sortcore.arrays import shuffling


@pytest.fixture(autouse=True)
def short_tasks(monkeypatch):
    monkeypatch.setattr(shuffling, "MAX_TASK_ROWS", 1000)


@pytest.mark.parametrize("pattern", NUMBER_PATTERNS)
def test_sorted_parts_join_into_the_sorted_whole(pattern):
    values = numbers(pattern, 20_000, "i8")
    parts = sortcore.partition(values, sortcore.sample_splitters(values, 7))
    assert len(parts) == 7
    assert np.array_equal(np.concatenate([np.sort(part) for part in parts]), np.sort(values))
    assert sum(len(np.unique(part)) for part in parts) == len(np.unique(values))
    if len(np.unique(values)) == len(values):
        assert max(map(len, parts)) < 1.5 * len(values) / 7


def test_splitters_are_not_rounded_through_floats():
    values = 2**62 + np.array([2, 0, 3, 1])
    assert sortcore.argsort(values).tolist() == [1, 3, 0, 2]
    parts = sortcore.partition(values, sortcore.sample_splitters(values, 2))
    assert [(part - 2**62).tolist() for part in parts] == [[0, 1], [2, 3]]


@pytest.mark.parametrize("kind", [pa.table, pd.DataFrame, pl.DataFrame])
def test_tables_are_partitioned_and_merged_stably(kind):
    names = [None if i % 11 == 0 else f"name {i * 7 % 13}" for i in range(3000)]
    table, options = kind({"name": names, "row": range(3000)}), {"by": "name", "descending": True}
    named = sorted((i for i in range(3000) if names[i]), key=names.__getitem__, reverse=True)
    expected = named + list(range(0, 3000, 11))

    parts = sortcore.partition(table, sortcore.sample_splitters(table, 4, **options), **options)
    rows = [np.asarray(sortcore.sort(part, **options)["row"]) for part in parts]
    assert np.concatenate(rows).tolist() == expected

    runs = [sortcore.sort(table[at : at + 1200], **options) for at in (0, 1200, 2400)]
    assert np.asarray(sortcore.merge(runs, **options)["row"]).tolist() == expected


def test_empty_input():
    empty = np.empty(0)
    assert len(sortcore.sample_splitters(empty, 5)) == 0
    assert [len(part) for part in sortcore.partition(empty, np.array([1.0]))] == [0, 0]
    assert sortcore.merge([empty, np.array([1.0]), empty]).tolist() == [1.0]


@pytest.mark.parametrize("row", [1, 999, 1000, 1001, 2499])
def test_merge_names_the_unsorted_row(row):
    values = np.arange(2500)
    values[row] = -1
    with pytest.raises(SortError, match=f"Input 1 is not sorted: its row {row} "):
        sortcore.merge([np.arange(5), values])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sortcore.merge([]), "nothing to merge"),
        (lambda: sortcore.merge([np.zeros(1), np.zeros(1, int)]), "one type"),
        (lambda: sortcore.merge([np.zeros(1), pa.array([1.0])]), "different kinds"),
        (lambda: sortcore.merge([pa.table({"a": [1]}), pa.table({"a": [1.0]})]), "one schema"),
        (lambda: sortcore.sample_splitters(np.zeros(3), 0), "number of parts"),
        (lambda: sortcore.partition(np.zeros(3), np.array([2.0, 1.0])), "Splitter 1 is out"),
        (lambda: sortcore.partition(np.zeros(3), np.array([1])), "different types"),
        (lambda: sortcore.partition(np.zeros(3, "M8[s]"), np.zeros(1, "M8[D]")), "different types"),
        (
            lambda: sortcore.partition(
                pa.array([1], pa.timestamp("s")), pa.array([1], pa.timestamp("ms"))
            ),
            "different types",
        ),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises(SortError, match=message):
        call()
