"""Plain arrays of numbers: chooses between the kernels and NumPy, which give the same bytes."""

from functools import cache
from typing import Any

import numpy as np

from sortcore.allocation import thread_count
from sortcore.kernels._floats import copy_floats, restore_ties
from sortcore.kernels._numbers import PROBES, WordCoder, tally
from sortcore.kernels.numbers import Numbers, choose_grid, sort_on_grid, word_coder
from sortcore.keys.layout import INFINITY_BITS
from sortcore.workers import Workers

# Below these counts, preparing costs more than the kernels save.
MIN_SORT_ROWS = {1: 1 << 10, 2: 1 << 19, 4: 3 << 18, 8: 1 << 19}  # By the size of a number.
MIN_ARGSORT_ROWS = 4096
COUNTED_STEP = 1 << 22

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


def holds_numbers(values: object) -> bool:
    if type(values) is not np.ndarray and not isinstance(values, np.memmap):
        return False
    return values.ndim == 1 and values.dtype.kind in "iufbmM" and values.itemsize <= 8


def sort_numbers(values: Numbers, descending: bool, threads: int | None) -> Numbers:
    """Return a stably sorted copy."""
    dtype = values.dtype
    if not _is_plain(values):
        plain = np.array(values, dtype.newbyteorder("="))
        return sort_numbers(plain, descending, threads).astype(dtype, copy=False)
    values = np.asarray(values)
    is_large = len(values) >= MIN_SORT_ROWS[dtype.itemsize]
    if is_large and dtype.itemsize <= 2:
        result = _sort_by_counting(values, descending)
    elif is_large and (grid := choose_grid(*_coded(values, descending))):
        with Workers(thread_count(threads)) as workers:
            result = sort_on_grid(*_coded(values, descending), grid, workers).view(dtype)
    elif not descending and dtype.kind not in "mM":
        return _sort_with_numpy(values)
    else:  # NumPy sorts neither downward nor, in vectors, times.
        result = _sort_words(values, descending) if dtype.itemsize > 2 else _sort_flipped(values)
    if dtype.kind == "f":
        restore_ties(values, result, INFINITY_BITS[dtype.itemsize], descending)
    return result


def numpy_argsorts_faster(values: Numbers) -> bool:
    """NumPy's stable sort merges the runs that it finds, and counts values of one or two bytes."""
    if len(values) < MIN_ARGSORT_ROWS or values.itemsize == 1:
        return True
    if values.itemsize == 2 and values.dtype.kind != "f" and len(values) < MIN_SORT_ROWS[2]:
        return True
    if values.itemsize == 2 or not _is_plain(values):  # Copy just what the probes will read.
        wide = np.float32 if values.itemsize == 2 else values.dtype.newbyteorder("=")
        pairs = values[: len(values) // PROBES * PROBES].reshape(PROBES, -1)[:, :2]
        with np.errstate(invalid="ignore"):
            values = pairs.astype(wide).ravel()
    bits, coder = _coded(values, False)
    return coder.looks_presorted(bits)


def _is_plain(values: Numbers) -> bool:
    flags = values.flags
    return flags.c_contiguous and flags.aligned and values.dtype.isnative


def _coded(values: Numbers, descending: bool) -> tuple[Numbers, WordCoder]:
    return values.view(_UNSIGNED[values.itemsize]), word_coder(values.dtype, descending)


def _sort_with_numpy(values: Numbers) -> Numbers:
    if values.dtype.kind != "f":
        result = values.copy()
        result.sort()
        return result
    result, infinity = np.empty_like(values), INFINITY_BITS[values.itemsize]
    has_ties = copy_floats(values, result, infinity)
    result.sort()
    if has_ties:
        restore_ties(values, result, infinity, False)
    return result


def _sort_words(values: Numbers, descending: bool) -> Numbers:
    bits, coder = _coded(values, descending)
    words = np.empty_like(bits)
    coder.encode(bits, words)
    words.sort()
    coder.decode(words)
    return words.view(values.dtype)


def _sort_flipped(values: Numbers) -> Numbers:
    flip = np.negative if values.dtype.kind == "f" else np.invert
    flipped: Numbers = flip(values)
    flipped.sort()
    flip(flipped, out=flipped)
    return flipped


def _sort_by_counting(values: Numbers, descending: bool) -> Numbers:
    bits = values.view(_UNSIGNED[values.itemsize])
    counts = tally(bits[:COUNTED_STEP])
    for start in range(COUNTED_STEP, len(bits), COUNTED_STEP):  # In steps, for Ctrl-C.
        counts += tally(bits[start : start + COUNTED_STEP])
    ordered = _every_value(values.dtype, descending)
    return np.repeat(ordered, counts[ordered]).view(values.dtype)


@cache
def _every_value(dtype: np.dtype[Any], descending: bool) -> Numbers:
    """Return all the bit patterns of a type of one or two bytes, in order of value."""
    bits = np.arange(1 << 8 * dtype.itemsize).astype(_UNSIGNED[dtype.itemsize])
    values = bits if dtype.kind == "b" else bits.view(dtype)
    with np.errstate(invalid="ignore"):
        ranks = values.astype(np.float32) * (-1 if descending else 1)
    return bits[ranks.argsort(kind="stable")]
