import pickle

import numpy as np
import pyarrow as pa
import pytest

from sortcore import SortError
from sortjobs import BloomFilter


@pytest.mark.parametrize("rate", [0.5, 0.1, 0.01, 0.001, 0.0001])
@pytest.mark.parametrize("capacity", [3_000, 200_000])
def test_holds_every_key_and_keeps_to_its_rate(capacity, rate):
    keys = BloomFilter(capacity, rate)
    keys.add(np.arange(capacity))
    assert keys.contains(np.arange(capacity)).all()
    assert keys.contains(np.arange(capacity, capacity + 2_000_000)).mean() <= 1.2 * rate


def test_takes_little_more_space_than_an_ideal_filter():
    assert BloomFilter(10**6, 0.01).nbytes * 8 / 10**6 < 1.15 * 9.59


def test_text_and_rows_of_several_columns():
    table = pa.table({"name": [f"donor number {n}" for n in range(50_000)], "n": range(50_000)})
    keys = BloomFilter(len(table))
    keys.add(table)
    assert keys.contains(table).all()
    assert keys.contains(table.set_column(1, "n", [range(1, 50_001)])).mean() < 0.012


def test_filters_from_several_tasks_merge():
    parts = [BloomFilter(100), BloomFilter(100)]
    parts[0].add(["a", "b"])
    parts[1].add(pa.array(["c"], pa.large_string()).dictionary_encode())
    merged = parts[0] | pickle.loads(pickle.dumps(parts[1]))
    assert merged.contains(["a", "b", "c", "d"]).tolist() == [True, True, True, False]
    assert "c" in merged
    assert "c" not in parts[0]
    with pytest.raises(SortError, match="same capacity"):
        parts[0] | BloomFilter(200)


def test_a_key_is_never_denied_for_its_type():
    keys = BloomFilter(10)
    keys.add(np.array([-7], np.int16))
    keys.add([])
    assert -7 in keys
    with pytest.raises(SortError, match="holds keys of int64, not of text"):
        keys.contains(["-7"])


@pytest.mark.parametrize(("capacity", "rate"), [(10, 0), (10, 1), (10, float("nan")), (-1, 0.1)])
def test_refuses_impossible_sizes(capacity, rate):
    with pytest.raises(SortError):
        BloomFilter(capacity, rate)
