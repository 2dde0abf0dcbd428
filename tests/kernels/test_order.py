import numpy as np
import pytest
from patterns import KEY_PATTERNS, records, stable_order

from sortcore.kernels import sorted_blocks, sorted_order
from sortcore.keys import Field, record_keys

KEY = [Field(0, 10)]


@pytest.mark.parametrize("pattern", KEY_PATTERNS)
def test_every_pattern_past_the_small_path(pattern, workers):
    rows = records(pattern, 150_000, size=12)
    assert np.array_equal(sorted_order(record_keys([rows], KEY), workers), stable_order(rows))


@pytest.mark.parametrize("pattern", KEY_PATTERNS)
@pytest.mark.parametrize("length", [1, 3, 8, 10, 17, 40])
def test_every_pattern_and_key_length(pattern, length, workers, tiny_thresholds):
    rows = records(pattern, 5000, size=length + 3, key=(2, length))
    keys = record_keys(np.array_split(rows, [0, 7, 7, 1000, 1001]), [Field(2, length)])
    assert np.array_equal(sorted_order(keys, workers), stable_order(rows, (2, length)))


@pytest.mark.parametrize(
    "n", [*range(11), 16, 17, 32, 33, 63, 64, 65, 255, 256, 257, 65_536, 65_537]
)
@pytest.mark.parametrize("pattern", ["uniform", "zero_bytes"])
def test_sizes_around_each_threshold(n, pattern, workers):
    rows = records(pattern, n, size=10)
    assert np.array_equal(sorted_order(record_keys([rows], KEY), workers), stable_order(rows))


@pytest.mark.parametrize("pattern", ["uniform", "all_equal", "dominant_50", "staircase"])
@pytest.mark.parametrize("block_rows", [1, 97, 10**6])
def test_blocks_are_full_and_join_into_the_order(pattern, block_rows, workers, tiny_thresholds):
    rows = records(pattern, 5000)
    blocks = list(sorted_blocks(record_keys([rows], KEY), workers, block_rows))
    assert all(len(block) == block_rows for block in blocks[:-1])
    assert np.array_equal(np.concatenate(blocks), stable_order(rows))


@pytest.mark.parametrize("n", [50, 5000])
@pytest.mark.parametrize("sample_pattern", ["uniform", "all_equal", "last_two_bytes"])
def test_rows_are_loaded_first_and_any_sample_will_do(n, sample_pattern, workers, tiny_thresholds):
    rows = records("clusters", n)
    unread = np.zeros_like(rows)

    def load(start, stop):
        unread[start:stop] += rows[start:stop]

    sample = record_keys([records(sample_pattern, 300)], KEY)
    blocks = sorted_blocks(record_keys([unread], KEY), workers, 999, sample=sample, load=load)
    assert np.array_equal(np.concatenate(list(blocks)), stable_order(rows))


def test_rows_that_change_underneath_still_give_a_permutation(workers, tiny_thresholds):
    rows = records("staircase", 5000)

    def scramble(start, stop):
        rows[:] = records("zero_bytes" if start % 2 else "uniform", len(rows), seed=start)

    seen = []
    for block in sorted_blocks(record_keys([rows], KEY), workers, 500, load=scramble):
        scramble(len(seen), 0)
        seen += block.tolist()
    assert sorted(seen) == list(range(len(rows)))
