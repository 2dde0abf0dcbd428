"""Where to sample, and which samples become splitters. Both depend on their arguments alone."""

import numpy as np
from numpy.typing import NDArray


def sample_positions(n_rows: int, count: int, seed: int = 0) -> NDArray[np.int64]:
    """Return one position in each of `count` equal stretches of `range(n_rows)`, or all of it.

    Stretches make sorted input split evenly; the jitter keeps periodic input from aliasing.
    """
    if count >= n_rows:
        return np.arange(n_rows, dtype=np.int64)
    steps = np.arange(count + 1, dtype=np.int64)
    edges = steps * (n_rows // count) + steps * (n_rows % count) // count
    jitter = _scramble((steps[1:] + seed).astype(np.uint64)) % np.diff(edges).astype(np.uint64)
    positions: NDArray[np.int64] = edges[:-1] + jitter.astype(np.int64)
    return positions


def splitter_ranks(n_samples: int, n_ranges: int) -> NDArray[np.int64]:
    """Return the `n_ranges - 1` ranks that cut a sorted sample evenly (none, if it is empty)."""
    return np.arange(1, n_ranges if n_samples else 0, dtype=np.int64) * n_samples // n_ranges


def _scramble(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64. Unlike `numpy.random`, it is the same in every release and free to import."""
    bits: NDArray[np.uint64] = numbers * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
