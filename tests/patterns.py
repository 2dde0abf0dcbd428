"""Named input patterns, shared by the tests and the benchmarks. All are seeded."""

import math

import numpy as np

TOP = np.iinfo(np.uint64).max


def _uniform(n, rng):
    return rng.integers(0, TOP, n, np.uint64, endpoint=True)


def _choice(count):
    return lambda n, rng: _uniform(count, rng)[rng.integers(0, count, n)]


def _dominant(share):
    return lambda n, rng: np.where(rng.random(n) < share, np.uint64(TOP // 3), _uniform(n, rng))


def _sorted_head(share):
    def make(n, rng):
        values = _uniform(n, rng)
        values[: int(n * share)].sort()
        return values

    return make


def _sorted_but_last_few(n, rng):
    values = _uniform(n, rng)
    values[:-5].sort()
    return values


def _few_swaps(n, rng):
    values = np.arange(n)
    for a, b in rng.integers(0, max(n, 1), (math.isqrt(n), 2)):
        values[a], values[b] = values[b], values[a]
    return values


def _saw(count, falls):
    def make(n, rng):
        teeth = np.array_split(_uniform(n, rng), count)
        return np.concatenate([np.sort(t)[:: -1 if falls(i) else 1] for i, t in enumerate(teeth)])

    return make


def _power(exponent):
    def make(n, rng):
        modulus = np.uint64(1 << max(n.bit_length() - 1, 0))
        return (np.arange(n, dtype=np.uint64) ** np.uint64(exponent) + modulus // 2) % modulus

    return make


def _median_of_three_killer(n, rng):
    half = n // 2
    position = np.arange(1, half + 1)
    return np.concatenate(
        [np.where(position % 2, position, half + position - 1), 2 * position, [n]]
    )


_EXTREMES = np.array([0, 1, TOP // 2 - 1, TOP // 2, TOP // 2 + 1, TOP - 1, TOP], np.uint64)

NUMBER_PATTERNS = {
    "uniform": _uniform,
    "narrow": lambda n, rng: rng.integers(10**6, 2 * 10**6, n),
    "all_equal": _choice(1),
    "two_values": _choice(2),
    "16_values": _choice(16),
    "1024_values": _choice(1024),
    "dominant_50": _dominant(0.5),
    "dominant_99": _dominant(0.99),
    "zipf_1": lambda n, rng: rng.zipf(1.1, n),
    "zipf_2": lambda n, rng: rng.zipf(2, n),
    "exponential": lambda n, rng: 2 ** (rng.random(n) * 63),
    "geometric": lambda n, rng: rng.geometric(0.01, n),
    "root_repeats": lambda n, rng: np.arange(n) % max(math.isqrt(n), 1),
    "square_repeats": _power(2),
    "eighth_power_repeats": _power(8),
    "ascending": lambda n, rng: np.arange(n),
    "descending": lambda n, rng: np.arange(n)[::-1],
    "few_swaps": _few_swaps,
    "sorted_head_50": _sorted_head(0.5),
    "sorted_head_99": _sorted_head(0.99),
    "sorted_but_last_few": _sorted_but_last_few,
    "two_runs": _saw(2, lambda tooth: False),
    "rising_saw": _saw(20, lambda tooth: False),
    "falling_saw": _saw(20, lambda tooth: True),
    "mixed_saw": _saw(20, lambda tooth: tooth % 3 == 0),
    "organ_pipe": _saw(2, lambda tooth: tooth == 1),
    "rotated": lambda n, rng: np.roll(np.arange(n), -1),
    "median_of_three_killer": _median_of_three_killer,
    "extremes": lambda n, rng: rng.choice(_EXTREMES, n),
}


def numbers(pattern, n, dtype=np.uint64, seed=0):
    """Return `n` numbers in a pattern. Values too wide for `dtype` keep their high bits."""
    values = NUMBER_PATTERNS[pattern](n, np.random.default_rng(seed))[:n].astype(np.uint64)
    dtype = np.dtype(dtype)
    bits = 8 * dtype.itemsize
    values >>= np.uint64(max(int(values.max(initial=0)).bit_length() - bits, 0))
    if dtype.kind == "i":  # Centred on zero, in the same order.
        return (values - np.uint64(1 << bits - 1)).astype(dtype)
    return values.astype(dtype)


def _random_bytes(n, length, rng):
    return np.frombuffer(rng.bytes(n * length), np.uint8).reshape(n, length).copy()


def _shared_prefix(free_bytes):
    def make(n, length, rng):
        keys = _random_bytes(n, length, rng)
        keys[:, : max(length - free_bytes(length), 0)] = 0x61
        return keys

    return make


def _clusters(n, length, rng):
    keys = _random_bytes(n, length, rng)
    shared = length * 6 // 10
    keys[:, :shared] = _random_bytes(64, shared, rng)[rng.geometric(0.4, n) % 64]
    return keys


def _staircase(n, length, rng):
    """Each byte sets a few rows apart from all the others."""
    keys = _random_bytes(n, length, rng)
    keys[np.arange(length) < rng.integers(0, length + 1, (n, 1))] = 0x80
    return keys


def _from_numbers(pattern):
    def make(n, length, rng):
        values = numbers(pattern, n, f"u{min(1 << length.bit_length() - 1, 8)}", rng)
        keys = np.zeros((n, length), np.uint8)
        keys[:, : values.itemsize] = values.byteswap().view(np.uint8).reshape(n, values.itemsize)
        return keys

    return make


KEY_PATTERNS = {name: _from_numbers(name) for name in NUMBER_PATTERNS} | {
    "uniform": _random_bytes,
    "ascii": lambda n, length, rng: rng.integers(32, 127, (n, length), np.uint8),
    "clusters": _clusters,
    "shared_prefix": _shared_prefix(lambda length: length // 2),
    "last_two_bytes": _shared_prefix(lambda length: 2),
    "zero_bytes": lambda n, length, rng: rng.integers(0, 2, (n, length), np.uint8),
    "all_clear_or_set": lambda n, length, rng: rng.choice(np.uint8([0, 255]), (n, 1)).repeat(
        length, axis=1
    ),
    "staircase": _staircase,
}


def records(pattern, n, size=100, key=(0, 10), seed=0):
    """Return (n, size) uint8 records: random bytes around keys in one of KEY_PATTERNS."""
    rng = np.random.default_rng(seed)
    offset, length = key
    rows = _random_bytes(n, size, rng)
    rows[:, offset : offset + length] = KEY_PATTERNS[pattern](n, length, rng)
    return rows


def stable_order(rows, key=(0, 10)):
    """The oracle for records with one key of bytes."""
    offset, length = key
    return np.lexsort(rows[:, offset : offset + length].T[::-1])


def normal(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def structured(n, seed=0):
    """Return rows like a shop's sales: two keys with many repeats, a price and a payload."""
    rng = np.random.default_rng(seed)
    rows = np.empty(n, [("shop", "i8"), ("day", "i4"), ("price", "f8"), ("receipt", "i8")])
    rows["shop"], rows["day"] = rng.integers(0, 100, n), rng.integers(0, 3650, n)
    rows["price"], rows["receipt"] = rng.lognormal(3, 1, n), np.arange(n)
    return rows


def words(n, seed=0):
    """Return an Arrow array of words of 2 to 14 letters, drawn by Zipf's law from n / 10."""
    import pyarrow as pa

    rng, count = np.random.default_rng(seed), n // 10 + 2
    letters = rng.integers(ord("a"), ord("z") + 1, (count, 14), np.uint8)
    letters[np.arange(14) >= rng.integers(2, 15, (count, 1))] = 0
    vocabulary = pa.array(letters.view("S14").ravel()).cast(pa.string())
    return vocabulary.take((count ** rng.random(n)).astype(np.int64) - 1)


def urls(n, seed=0):
    """Return an Arrow array of mostly distinct URLs with long shared prefixes."""
    import pyarrow as pa
    import pyarrow.compute as pc

    rng = np.random.default_rng(seed)
    sites = pa.array(
        [f"https://www.{name}.example.org/catalogue/items" for name in ("a", "bb", "c")]
    )
    numbers = pa.array(rng.integers(0, 10**9, n)).cast(pa.string())
    return pc.binary_join_element_wise(
        sites.take(rng.integers(0, 3, n)), words(n, seed), numbers, "/"
    )


TEXT_PATTERNS = {"words": words, "urls": urls}
