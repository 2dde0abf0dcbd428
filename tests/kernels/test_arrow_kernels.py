from bisect import bisect_right

import numpy as np
import pyarrow as pa
import pytest
from arrow_columns import COLUMNS, batches_of, expected_order, python_values

from sortcore import SortError
from sortcore.kernels import arrow, classify, scan_order, sorted_order
from sortcore.kernels.arrow import RowTaker, take_rows
from sortcore.keys.arrow import Column, arrow_keys

SIZES = [300, 0, 1, 450, 40]


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("nulls", ["none", "first", "last"])
def test_every_type_sorts(name, descending, nulls, workers, tiny_thresholds):
    batches = batches_of([name], SIZES, nulls=nulls != "none")
    columns = [Column("c0", descending, nulls == "first")]
    order = sorted_order(arrow_keys(batches, columns), workers)
    assert order.tolist() == expected_order(batches, columns)


@pytest.mark.parametrize("seed", range(100))
def test_several_columns_sort_and_then_scan_as_sorted(seed, workers, tiny_thresholds):
    rng = np.random.default_rng(seed)
    names = rng.choice([*COLUMNS, "bool", "string", "dictionary"], rng.integers(2, 5))
    batches = batches_of(names, SIZES, seed)
    columns = [Column(i, *(rng.random(2) < 0.5).tolist()) for i in range(len(names))]
    order = sorted_order(arrow_keys(batches, columns), workers)
    assert order.tolist() == expected_order(batches, columns)
    assert scan_order(arrow_keys([take_rows(batches, order)], columns)).unordered == 0


@pytest.mark.parametrize("name", ["i4", "i8", "string", "dictionary", "decimal128"])
@pytest.mark.parametrize("with_nulls", ["keys", "splitters"])
def test_keys_meet_splitters_with_other_nulls_and_dictionaries(name, with_nulls):
    def ranked(batches):
        return [(value is None, value) for value in python_values(batches, 0)]

    batches = batches_of([name], SIZES, nulls=with_nulls == "keys")
    sample = batches_of([name], [30], seed=1, nulls=with_nulls == "splitters")
    distinct = {key: row for row, key in enumerate(ranked(sample))}
    splitters = [take_rows(sample, np.array([distinct[key] for key in sorted(distinct)]))]
    ranges = classify(arrow_keys(batches, [Column(0)]), arrow_keys(splitters, [Column(0)]))
    assert ranges.tolist() == [bisect_right(sorted(distinct), key) for key in ranked(batches)]


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("count", [0, 700])
def test_take_rows_gathers_every_type(name, count):
    batches = batches_of([name], SIZES)
    order = np.random.default_rng(0).integers(0, sum(SIZES), count)
    taken = take_rows(batches, order)
    taken.validate(full=True)
    values = python_values(batches, 0)
    assert repr(python_values([taken], 0)) == repr([values[row] for row in order])
    assert name.startswith("dictionary") or taken.schema == batches[0].schema


def test_take_rows_gathers_nested_columns_and_keeps_the_schema():
    rows = [{"list": [i] * (i % 3), "struct": {"a": str(i)} if i % 5 else None} for i in range(90)]
    table = pa.Table.from_pylist(rows).replace_schema_metadata({"kept": "yes"})
    order = np.random.default_rng(0).permutation(90)[:50]
    taken = take_rows(table.to_batches(7), order)
    assert taken.to_pylist() == [rows[row] for row in order]
    assert taken.schema.equals(table.schema, check_metadata=True)


def test_text_past_the_offset_limit_comes_in_several_batches(monkeypatch):
    monkeypatch.setattr(arrow, "MAX_OFFSET", 25)
    words = [f"word {i:05}" for i in range(9)]
    taken = RowTaker([pa.record_batch({"word": words})]).take_batches(np.arange(9)[::-1])
    assert max(map(len, taken)) == 2
    assert python_values(taken, "word") == words[::-1]


@pytest.mark.parametrize(
    ("column", "message"),
    [("nope", "no column 'nope'"), (4, "no column 4"), ("list", "no order"), ("twin", "Rename")],
)
def test_unusable_columns_are_named(column, message):
    batch = pa.record_batch([[[1]], [1], [2]], ["list", "twin", "twin"])
    with pytest.raises(SortError, match=message):
        arrow_keys([batch], [Column(column)])
