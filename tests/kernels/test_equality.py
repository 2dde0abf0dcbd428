import numpy as np
import pyarrow as pa

from sortcore.kernels.equality import equal_keys, hash_keys, run_bounds
from sortcore.keys.arrow import Column, arrow_keys


def keys(*columns):
    batch = pa.record_batch(list(columns), [str(idx) for idx in range(len(columns))])
    return arrow_keys([batch], list(map(Column, batch.schema.names)))


def texts(n_rows, seed):
    picks = np.random.default_rng(seed).integers(0, 40, n_rows)
    return [None if pick == 39 else "x" * (pick // 2) + "\0" * (pick % 2) for pick in picks]


def test_hashes_are_equal_where_keys_are():
    values = texts(1000, 1)
    hashes = hash_keys(keys(pa.array(values), pa.array([7] * 1000))).tolist()
    assert len(set(zip(values, hashes, strict=True))) == len(set(values)) == len(set(hashes))


def test_a_hash_depends_on_the_value_alone():
    assert hash_keys(keys(pa.array([5, None])))[0] == hash_keys(keys(pa.array([5])))[0]
    assert len(set(hash_keys(keys(pa.array([0.0, -0.0]))))) == 1
    plain = pa.array(["a long key of some words"])
    for other in (plain.cast(pa.large_string()), plain.dictionary_encode()):
        assert hash_keys(keys(other)) == hash_keys(keys(plain))


def test_pairs_and_runs_agree_with_python():
    first, second = texts(2000, 2), texts(2000, 3)
    rows = np.arange(2000)
    found = equal_keys(keys(pa.array(first)), rows, keys(pa.array(second)), rows)
    assert found.tolist() == [a == b for a, b in zip(first, second, strict=True)]
    starts = [idx for idx in range(2000) if not idx or first[idx] != first[idx - 1]]
    assert run_bounds(keys(pa.array(first))).tolist() == [*starts, 2000]
    assert run_bounds(keys(pa.array([], pa.int8()))).tolist() == [0]
