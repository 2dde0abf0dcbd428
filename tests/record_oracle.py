"""The order of records under any keys, from Python's own stable sort and `struct`."""

import math
import struct

import numpy as np

_FLOAT_CODES = {2: "e", 4: "f", 8: "d"}


def _value(record, field):
    raw = record[field.offset : field.offset + field.length]
    if field.type == "bytes":
        return raw
    if field.type == "float":
        return struct.unpack("<>"[field.big_endian] + _FLOAT_CODES[field.length], raw)[0]
    order = "big" if field.big_endian else "little"
    return int.from_bytes(raw, order, signed=field.type == "int")


def sort_by_fields(records, fields):
    rows = [record.tobytes() for record in records]
    for field in reversed(fields):
        pairs = [(_value(row, field), row) for row in rows]
        is_nan = [isinstance(value, float) and math.isnan(value) for value, _ in pairs]
        numbers = [pair for pair, nan in zip(pairs, is_nan, strict=True) if not nan]
        numbers.sort(key=lambda pair: pair[0], reverse=field.descending)
        rows = [row for _, row in numbers]
        rows += [row for (_, row), nan in zip(pairs, is_nan, strict=True) if nan]
    return np.frombuffer(b"".join(rows), np.uint8).reshape(records.shape)
