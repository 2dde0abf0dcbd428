"""Thrift's compact protocol, as far as it takes to edit a Parquet footer."""

from typing import Any, NamedTuple

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT = range(1, 13)
_WIDTHS = {BYTE: 1, DOUBLE: 8}
_LONG_LIST = 15


class Items(NamedTuple):
    kind: int
    items: list[Any]  # An item of type `Encoded` is written as it is.


class Encoded(bytes):
    """A value that is already in the protocol."""


Struct = dict[int, tuple[int, Any]]  # By field number, its kind and its value.


class Decoder:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def struct(self) -> Struct:
        fields: Struct = {}
        number = 0
        while header := self._byte():
            kind = header & 15
            number = number + (header >> 4) if header >> 4 else self._value(I16)
            fields[number] = kind, None if kind in (TRUE, FALSE) else self._value(kind)
        return fields

    def _value(self, kind: int) -> Any:
        if I16 <= kind <= I64:
            zigzag = self._varint()
            return zigzag >> 1 ^ -(zigzag & 1)
        if kind == STRUCT:
            return self.struct()
        if kind in (LIST, SET):
            length, item_kind = divmod(self._byte(), 16)
            length = self._varint() if length == _LONG_LIST else length
            return Items(item_kind, [self._value(item_kind) for _ in range(length)])
        if kind == MAP:
            raise NotImplementedError("Parquet's footer has no maps.")
        length = self._varint() if kind == BINARY else _WIDTHS.get(kind, 1)
        self._at += length
        return self._data[self._at - length : self._at]

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _varint(self) -> int:
        value = shift = 0
        while (byte := self._byte()) & 0x80:
            value |= (byte & 0x7F) << shift
            shift += 7
        return value | byte << shift


def encode(fields: Struct) -> Encoded:
    out = bytearray()
    _write(out, STRUCT, fields)
    return Encoded(out)


def _write(out: bytearray, kind: int, value: Any) -> None:
    if isinstance(value, Encoded):
        out += value
    elif I16 <= kind <= I64:
        _write_varint(out, value << 1 ^ value >> 63)
    elif kind == STRUCT:
        previous = 0
        for number, (field_kind, field) in sorted(value.items()):
            is_near = number - previous <= 15
            out.append((number - previous) * is_near << 4 | field_kind)
            if not is_near:
                _write(out, I16, number)
            if field is not None:
                _write(out, field_kind, field)
            previous = number
        out.append(0)
    elif kind in (LIST, SET):
        out.append(min(len(value.items), _LONG_LIST) << 4 | value.kind)
        if len(value.items) >= _LONG_LIST:
            _write_varint(out, len(value.items))
        for item in value.items:
            _write(out, value.kind, item)
    else:
        if kind == BINARY:
            _write_varint(out, len(value))
        out += value


def _write_varint(out: bytearray, value: int) -> None:
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
