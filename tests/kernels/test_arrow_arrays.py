import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from arrow_columns import COLUMNS, batches_of, expected_order, python_values
from hypothesis import given, settings
from hypothesis import strategies as st

import sortcore
from sortcore import SortError
from sortcore.kernels import arrow
from sortcore.keys.arrow import Column

ROWS = st.lists(
    st.tuples(
        st.none() | st.integers(-2, 2),
        st.none() | st.text("ab\0é", max_size=16),
        st.none() | st.floats(),
    ),
    max_size=40,
)
SCHEMA = pa.schema({"i": pa.int64(), "s": pa.string(), "f": pa.float64()})


@settings(derandomize=True, deadline=None, max_examples=150)
@given(ROWS, st.permutations("isf"), st.tuples(*[st.booleans()] * 3), st.booleans())
def test_tables_sort_as_pyarrow_does(rows, by, descending, nulls_first):
    table = pa.Table.from_pylist([dict(zip("isf", row, strict=True)) for row in rows], SCHEMA)
    place = "at_start" if nulls_first else "at_end"
    keys = [
        (name, "descending" if falls else "ascending", place)
        for name, falls in zip(by, descending, strict=True)
    ]
    order = sortcore.argsort(table, by=by, descending=descending, nulls_first=nulls_first)
    assert order.tolist() == pc.sort_indices(table, keys).to_pylist()


@pytest.mark.parametrize("name", COLUMNS)
@pytest.mark.parametrize("nulls", [False, True])
def test_each_kind_comes_back_as_that_kind(name, nulls, tiny_thresholds):
    batches = batches_of([name], [200, 0, 150], nulls=nulls)
    table = pa.Table.from_batches(batches)
    for values, parts in [
        (table, batches),
        (table[0], batches),
        (batches[0], batches[:1]),
        (batches[0][0], batches[:1]),
        (table[:0], []),
        (table[0][:0], []),
    ]:
        result = sortcore.sort(values, descending=True)
        assert type(result) is type(values)
        result = result if hasattr(result, "schema") else pa.table([result], ["c0"])
        unsorted = python_values(parts, 0)
        expected = [unsorted[row] for row in expected_order(parts, [Column(0, descending=True)])]
        assert repr(python_values([result], 0)) == repr(expected)


def test_nulls_chunks_and_slices():
    chunked = pa.chunked_array([[5, None], [9, 5, 1]])
    assert sortcore.argsort(chunked, descending=True).tolist() == [2, 0, 3, 4, 1]
    assert sortcore.argsort(pa.array([None, 7, None, 3, 5, 1])[1:5]).tolist() == [2, 3, 0, 1]


def test_binary_keeps_its_zero_bytes():
    values = [bytes.fromhex(text) for text in ("610002", "610001", "610000", "00ffff")]
    assert sortcore.sort(pa.array(values)).to_pylist() == values[::-1]


def test_a_struct_array_sorts_by_its_fields():
    values = pa.array([{"a": 2, "b": "x"}, None, {"a": 1, "b": "y"}])
    assert sortcore.sort(values, by="a").to_pylist() == [values[i].as_py() for i in (2, 0, 1)]


def test_text_past_the_offset_limit_is_sorted_in_chunks(monkeypatch):
    monkeypatch.setattr(arrow, "MAX_OFFSET", 100)
    words = [f"word {number * 37 % 100:05}" for number in range(100)]
    result = sortcore.sort(pa.table({"word": words}))["word"]
    assert result.to_pylist() == sorted(words)
    assert result.num_chunks >= 10


def test_pandas_keeps_its_index_and_its_other_columns():
    frame = pd.DataFrame(
        {"name": ["b", None, "a", "b"], 7: [1.0, 2.0, 3.0, 0.5], "any": [{}, 1, "x", ()]},
        index=list("wxyz"),
    )
    expected = frame.sort_values(["name", 7], kind="stable")
    pd.testing.assert_frame_equal(sortcore.sort(frame, by=["name", 7]), expected)
    pd.testing.assert_series_equal(sortcore.sort(frame[7]), frame[7].sort_values())
    with pytest.raises(SortError, match="cannot be read as Arrow"):
        sortcore.sort(frame, by="any")


def test_polars_stays_polars():
    names = ["a name of over twelve bytes", None, "a", "b", "a"]
    frame = pl.DataFrame({"name": names, "n": range(5)}).with_columns(
        kind=pl.col("name").cast(pl.Categorical)
    )
    expected = frame.sort("name", nulls_last=True, maintain_order=True)
    assert sortcore.sort(frame, by="name").equals(expected)
    assert sortcore.sort(frame, by="kind").equals(expected)
    assert sortcore.sort(frame["name"]).equals(expected["name"], check_names=True)


def test_anything_with_the_capsule_interface():
    class Foreign:
        def __arrow_c_array__(self, requested_schema=None):
            return pa.array([3, 1, 2]).__arrow_c_array__(requested_schema)

    assert sortcore.sort(Foreign()).to_pylist() == [1, 2, 3]
    assert sortcore.sort(pa.table({"a": [2, 1]}).to_reader()) == pa.table({"a": [1, 2]})


def test_keys_are_not_copied():
    table = pa.table({"a": np.arange(10_000), "b": np.arange(10_000).astype(str)})
    pool = pa.proxy_memory_pool(default := pa.default_memory_pool())
    pa.set_memory_pool(pool)
    try:
        sortcore.argsort(table, by=["b", "a"])
    finally:
        pa.set_memory_pool(default)
    assert pool.max_memory() == 0


def test_arrow_data_cannot_be_sorted_in_place():
    with pytest.raises(SortError, match="writable NumPy array"):
        sortcore.sort(pa.array([2, 1]), in_place=True)
