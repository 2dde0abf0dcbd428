from bisect import bisect_right
from itertools import pairwise

import numpy as np
import pytest
from patterns import KEY_PATTERNS, records, stable_order

from sortcore import SortError
from sortcore.kernels import classify, gather, group, scan_order
from sortcore.keys import Field, record_keys


def keys_of(rows):
    return record_keys(np.array_split(rows, 3), [Field(0, rows.shape[1])])


@pytest.mark.parametrize("pattern", KEY_PATTERNS)
@pytest.mark.parametrize(("length", "n_splitters"), [(2, 40), (10, 0), (10, 1), (10, 700), (30, 9)])
def test_classify_counts_the_splitters_up_to_each_key(pattern, length, n_splitters):
    rows = records(pattern, 1500, size=length, key=(0, length))
    splitters = rows[:n_splitters][stable_order(rows[:n_splitters], (0, length))]
    bounds = [bytes(row) for row in splitters]
    expected = []
    for key in map(bytes, rows):
        count = bisect_right(bounds, key)
        expected.append(count - (count >= 2 and bounds[count - 2] == key))
    assert classify(keys_of(rows), keys_of(splitters)).tolist() == expected


@pytest.mark.parametrize("n_ranges", [1, 3, 7, 100_000])
def test_the_ends_of_the_key_space_stay_in_bounds(n_ranges):
    ends = np.uint8([[0] * 10, [0x7F] + [0xFF] * 9, [0x80] + [0] * 9, [0xFF] * 10])
    splitters = records("uniform", n_ranges - 1, size=10)
    ranges = classify(keys_of(ends), keys_of(splitters[stable_order(splitters)])).tolist()
    below_half = np.count_nonzero(splitters[:, 0] < 0x80)
    assert ranges == [0, below_half, below_half, n_ranges - 1]


def test_splitters_may_hold_the_key_at_another_offset():
    rows = records("uniform", 300, key=(5, 10))
    splitters = rows[stable_order(rows, (5, 10)), 5:15]
    ranges = classify(record_keys([rows], [Field(5, 10)]), keys_of(splitters))
    assert np.array_equal(ranges, stable_order(rows, (5, 10)).argsort() + 1)


def test_classify_refuses_splitters_of_another_key():
    rows = records("uniform", 5)
    with pytest.raises(SortError, match="different types"):
        classify(record_keys([rows], [Field(0, 10)]), record_keys([rows], [Field(0, 20)]))


@pytest.mark.parametrize("n", [0, 1, 5000])
def test_group_is_a_stable_counting_sort(n):
    ranges = np.random.default_rng(0).integers(0, 50, n, np.uint32)
    order, offsets = group(ranges, 53)
    assert np.array_equal(order, np.argsort(ranges, kind="stable"))
    assert np.array_equal(offsets, np.searchsorted(np.sort(ranges), np.arange(54)))


def test_group_refuses_a_range_out_of_bounds():
    with pytest.raises(ValueError, match="not below 3"):
        group(np.uint32([0, 3]), 3)


@pytest.mark.parametrize("size", [*range(1, 10), 15, 16, 17, 31, 32, 33, 100, 256, 257, 4096])
@pytest.mark.parametrize("n_chunks", [1, 900])
def test_gather_copies_rows_of_any_size(size, n_chunks):
    rows = records("uniform", 700, size=size, key=(0, 1))
    order = np.random.default_rng(0).integers(0, len(rows), 1000)
    out = np.empty((len(order), size), np.uint8)
    gather([chunk.copy() for chunk in np.array_split(rows, n_chunks)], order, out)
    assert np.array_equal(out, rows[order])


@pytest.mark.parametrize("row", [-1, 5, 2**62])
def test_gather_refuses_a_row_out_of_bounds(row):
    with pytest.raises(IndexError):
        gather([records("uniform", 5)], np.array([0, row]), np.empty((2, 100), np.uint8))


@pytest.mark.parametrize("pattern", KEY_PATTERNS)
@pytest.mark.parametrize(("start", "stop"), [(0, None), (254, 766), (9, 9), (9, 10)])
def test_scan_order_compares_neighbours(pattern, start, stop):
    rows = records(pattern, 1000, size=18, key=(0, 18))
    pairs = list(enumerate(pairwise(map(bytes, rows[start:stop])), start + 1))
    falls = [row for row, (before, after) in pairs if before > after]
    duplicates = sum(before == after for _, (before, after) in pairs)
    expected = (falls[0] if falls else None, len(falls), duplicates)
    assert scan_order(keys_of(rows), start, stop) == expected
