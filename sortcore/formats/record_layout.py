"""The size and keys of fixed-size records, as users state them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from sortcore.errors import SortError
from sortcore.keys import Field

MAX_RECORD_BYTES = 1 << 24
GENSORT_RECORD_BYTES = 100
GENSORT_KEY_BYTES = 10

KeySpec = Field | str | tuple[int, int]
KeySpecs = KeySpec | Sequence[KeySpec]

_KEY = re.compile(
    r"(\d+):(\d+)(?::(?:bytes|(uint|int|float)[-_]?(le|be)?))?(?::(asc|desc))?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class RecordLayout:
    size: int = GENSORT_RECORD_BYTES
    fields: tuple[Field, ...] = (Field(0, GENSORT_KEY_BYTES),)
    # Unless the user said that the input is records, text is refused rather than cut up.
    is_stated: bool = False

    def __post_init__(self) -> None:
        if not 1 <= self.size <= MAX_RECORD_BYTES:
            raise SortError(
                f"The record size must be from 1 to {MAX_RECORD_BYTES:,} bytes, not {self.size:,}."
            )
        for field in self.fields:
            if field.offset + field.length > self.size:
                raise SortError(
                    f"The key {field.offset}:{field.length} (offset:length) does not fit in a "
                    f"record of {self.size} bytes. Check --key and --record-size."
                )

    @classmethod
    def parse(
        cls, record_size: int | None = None, key: KeySpecs | None = None, *, is_stated: bool = False
    ) -> Self:
        """By default the key is the first ten bytes, or all of a shorter record."""
        size = GENSORT_RECORD_BYTES if record_size is None else record_size
        fields = parse_keys(key or (0, max(1, min(size, GENSORT_KEY_BYTES))))
        return cls(size, fields, is_stated or record_size is not None)

    def keys_only(self) -> tuple["RecordLayout", list[slice]]:
        """Return the layout of records cut down to their keys, and the slices that make them."""
        slices = [slice(field.offset, field.offset + field.length) for field in self.fields]
        fields, size = [], 0
        for field in self.fields:
            fields.append(replace(field, offset=size))
            size += field.length
        return RecordLayout(size, tuple(fields), is_stated=True), slices


def parse_keys(key: KeySpecs) -> tuple[Field, ...]:
    """Accept one key or several: each a `Field`, `(offset, length)` or `"0:8:int:desc"`."""
    match key:
        case Field():
            return (key,)
        case str():
            return (_parse_key(key),)
        case [int(offset), int(length)]:
            return (Field(offset, length),)
        case [_, *_] if not any(isinstance(item, int) for item in key):
            return tuple(field for item in key for field in parse_keys(item))
    raise SortError(
        f"{key!r} is not a key. Give (offset, length) or 'OFFSET:LENGTH[:TYPE][:desc]'."
    )


def _parse_key(text: str) -> Field:
    match = _KEY.fullmatch(text.strip())
    if not match:
        raise SortError(
            f"{text!r} is not a key. Write OFFSET:LENGTH[:TYPE][:desc], such as 0:10 or "
            "8:4:intbe:desc. TYPE is bytes, uint, int or float; add be for big-endian. "
            "To sort a table by a column, use --by."
        )
    offset, length, kind, byte_order, direction = (part.lower() for part in match.groups(""))
    return Field(
        int(offset),
        int(length),
        kind or "bytes",  # type: ignore[arg-type]
        descending=direction == "desc",
        big_endian=byte_order == "be",
    )
