"""A peer that sorted wrongly, or ignored its limit, would make every comparison worthless."""

import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

from sortbench.peers import gnu_sort, tuned_numpy
from sortbench.peers.job import MODULES

LAYOUTS = [(100, (0, 10)), (16, (15, 1)), (16, (3, 3)), (33, (1, 7)), (200, (100, 64))]


def make_records(count, size, alphabet=(0, 1, 255)):
    return np.random.default_rng(size).choice(np.array(alphabet, np.uint8), (count, size))


def in_order(records, key):
    return sorted(map(bytes, records), key=lambda row: row[key[0] : key[0] + key[1]])


def assert_sorted(result, records, key):
    assert list(map(bytes, result)) == in_order(result, key)
    assert sorted(map(bytes, result)) == sorted(map(bytes, records))


@pytest.mark.parametrize("count", [0, 1, 3000])
@pytest.mark.parametrize(("size", "key"), LAYOUTS)
def test_tuned_numpy_is_stable(count, size, key):
    records = make_records(count, size)
    assert list(map(bytes, tuned_numpy.sort_records(records, key))) == in_order(records, key)


@pytest.mark.parametrize("peer", ["pyarrow", "duckdb", "polars"])
@pytest.mark.parametrize(("size", "key"), LAYOUTS)
def test_libraries_sort_any_layout(peer, size, key):
    pytest.importorskip(peer)
    records = make_records(3000, size)
    assert_sorted(import_module(MODULES[peer]).sort_records(records, key), records, key)


def run_peer(peer, folder, records, *options):
    inputs = [folder / "a", folder / "b"]
    records[:7].tofile(inputs[0])
    records[7:].tofile(inputs[1])
    program = [sys.executable, "-m", "sortbench.peers", peer]
    subprocess.run([*program, *inputs, "-o", folder / "out", *options], check=True)
    assert sorted(path.name for path in folder.iterdir()) == ["a", "b", "out"]
    return np.fromfile(folder / "out", np.uint8).reshape(records.shape)


@pytest.mark.skipif(not gnu_sort.find_program(), reason="GNU sort is not installed")
@pytest.mark.parametrize("key", [(0, 10), (5, 4)])
def test_gnu_sort_spills_lines(tmp_path, key):
    records = make_records(20_000, 50, alphabet=list(b" aB~"))
    records[:, -1] = ord("\n")
    options = ["--record-size=50", f"--key={key[0]}:{key[1]}", "--memory=200000", "--threads=2"]
    assert_sorted(run_peer("gnu-sort", tmp_path, records, *options), records, key)


def test_duckdb_sorts_more_than_its_memory(tmp_path):
    pytest.importorskip("duckdb")
    records = np.random.default_rng(0).integers(0, 256, (800_000, 100), np.uint8)
    result = run_peer("duckdb", tmp_path, records, "--memory=64MB", "--threads=1")
    assert np.array_equal(result, tuned_numpy.sort_records(records))
