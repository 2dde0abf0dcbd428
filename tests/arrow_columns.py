"""Seeded Arrow columns of every type that can be a key, and an oracle for their order."""

import math
from decimal import Decimal

import numpy as np
import pyarrow as pa


def _picks(pool, data_type):
    return lambda n, rng: pa.array([pool[i] for i in rng.integers(0, len(pool), n)], data_type)


def _integers(dtype, data_type=None):
    def make(n, rng):
        limits = np.iinfo(dtype)
        ends = np.array([limits.min, limits.min + 1, 0, 1, limits.max - 1, limits.max], dtype)
        anywhere = rng.integers(limits.min, limits.max, n, dtype)
        array = pa.array(np.where(rng.random(n) < 0.5, rng.choice(ends, n), anywhere))
        return array.view(data_type or array.type)

    return make


def _floats(dtype):
    special = [np.nan, -np.nan, 0.0, -0.0, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal]
    return lambda n, rng: pa.array(
        np.where(rng.random(n) < 0.5, rng.choice(special, n), rng.normal(size=n)).astype(dtype)
    )


def _decimals(data_type):
    digits = [0, 1, 10**data_type.precision - 1, *(7**k for k in range(data_type.precision))]
    pool = [Decimal(f"{sign}{number}e-2") for number in digits for sign in "+-"]
    return _picks(pool, data_type)


def _text(data_type):
    stems = ["", "a", "a\0", "abcdef", "abcdefg", "https://example.org/a/long/way/", "é" * 200]
    tails = ["", "\0", "\0\0", "a", "b", "\x7f", "aaaaaaa", "aaaaaaaa", "aaaaaaab", "zé"]
    return _picks([stem + a + b for stem in stems for a in tails for b in tails], data_type)


def _dictionary(make, index_type):
    def encode(n, rng):
        return pa.DictionaryArray.from_arrays(
            pa.array(rng.integers(0, 40, n), index_type), with_nulls(make(40, rng), rng)
        )

    return encode


COLUMNS = {
    **{f"{kind}{size}": _integers(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{dtype: _floats(dtype) for dtype in ("f2", "f4", "f8")},
    "bool": _picks([False, True], pa.bool_()),
    "date32": _integers("i4", pa.date32()),
    "timestamp": _integers("i8", pa.timestamp("ns", "UTC")),
    "duration": _integers("i8", pa.duration("us")),
    "decimal32": _decimals(pa.decimal32(9, 2)),
    "decimal128": _decimals(pa.decimal128(38, 2)),
    "decimal256": _decimals(pa.decimal256(76, 2)),
    "fixed_binary": _picks(
        [bytes([a] * 10 + [b]) for a in (0, 255) for b in (0, 255)], pa.binary(11)
    ),
    **{
        name: _text(getattr(pa, name)())
        for name in ("string", "binary", "large_string", "large_binary", "string_view")
    },
    "dictionary": _dictionary(_text(pa.string()), pa.int8()),
    "dictionary_of_floats": _dictionary(_floats("f8"), pa.uint32()),
    "uuid": _picks([bytes([k] * 16) for k in (0, 9, 255)], pa.uuid()),
    "null": lambda n, rng: pa.nulls(n),
}


def with_nulls(array, rng):
    """Make a fifth of the rows null, leaving their values in the buffers."""
    if pa.types.is_null(array.type):
        return array
    if isinstance(array, pa.ExtensionArray):
        return array.type.wrap_array(with_nulls(array.storage, rng))
    if isinstance(array, pa.DictionaryArray):
        return pa.DictionaryArray.from_arrays(with_nulls(array.indices, rng), array.dictionary)
    validity = pa.py_buffer(np.packbits(rng.random(len(array)) > 0.2, bitorder="little"))
    return pa.Array.from_buffers(array.type, len(array), [validity, *array.buffers()[1:]])


def batches_of(names, sizes, seed=0, nulls=True):
    """Return one batch for each size. They are slices, and every other one has nulls."""
    rng = np.random.default_rng(seed)
    batches = []
    for number, size in enumerate(sizes):
        arrays = [COLUMNS[name](size + 3, rng) for name in names]
        if nulls and number % 2 == 0:
            arrays = [with_nulls(array, rng) for array in arrays]
        batches.append(pa.record_batch(arrays, [f"c{i}" for i in range(len(names))]).slice(3))
    return batches


def python_values(batches, column):
    """Return a column as Python values that compare as the key does."""
    values = []
    for batch in batches:
        array = batch.column(column)
        if pa.types.is_temporal(array.type):
            array = array.cast(f"int{array.type.bit_width}")
        values += array.to_pylist()
    return values


def expected_order(batches, columns):
    """Sort by each column in turn, the last first, with Python's own stable sort."""
    order = list(range(sum(map(len, batches))))
    for column in reversed(columns):
        values = python_values(batches, column.name_or_index)
        nulls = [row for row in order if values[row] is None]
        nans = [row for row in order if isinstance(values[row], float) and math.isnan(values[row])]
        missing = {*nulls, *nans}
        rest = [row for row in order if row not in missing]
        rest.sort(key=values.__getitem__, reverse=column.descending)
        order = nulls + nans + rest if column.nulls_first else rest + nans + nulls
    return order
