import numpy as np
import pytest
from gensort_cases import checksum_of

from valsort._checksum import METHODS, sum_crcs


@pytest.mark.parametrize("method", METHODS)
def test_every_method_agrees_with_zlib(method):
    random = np.random.default_rng(1)
    for size in [*range(1, 131), 255, 256, 257, 4096, 65537]:
        for count in (0, 1, 3, 4, 5, 11):
            # The odd start makes the records unaligned.
            records = random.integers(0, 256, 1 + count * size, np.uint8)[1:].reshape(count, size)
            assert sum_crcs(records, method) == checksum_of(records), (size, count)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("byte", [0, 255])
def test_sums_pass_32_bits(method, byte):
    records = np.full((70_001, 100), byte, np.uint8)
    assert sum_crcs(records, method) == len(records) * checksum_of(records[:1])


def test_the_portable_method_is_always_there():
    assert METHODS[-1] == "portable"
