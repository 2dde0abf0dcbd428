"""What the public functions need from any kind of input: its keys, and its rows in a new order."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sortcore.errors import SortError
from sortcore.kernels import sorted_order
from sortcore.kernels.order import Rows
from sortcore.keys import Keys
from sortcore.workers import Workers

By = str | Sequence[str] | None
Flags = bool | Sequence[bool]


class Ordering(NamedTuple):
    """The caller's options, as given."""

    by: By = None
    descending: Flags = False
    nulls_first: Flags = False

    def for_columns(self, names: Sequence[str] | None) -> list[tuple[Any, bool, bool]]:
        """Return each key's name, direction and null order. Plain values have no `names`."""
        chosen: Sequence[Any]
        if names is None:
            if self.by is not None:
                raise SortError("These values have no fields or columns. Leave `by` out.")
            chosen = [None]
        elif self.by is None:
            chosen = names
        else:
            chosen = self.by if isinstance(self.by, list | tuple) else [self.by]
            for name in chosen:
                if name not in names:
                    known = ", ".join(map(str, names))
                    raise SortError(f"There is no field or column {name!r}. There are: {known}.")
        if not len(chosen):
            raise SortError("There is nothing to sort by. Name at least one field or column.")
        descending = _per_key("descending", self.descending, len(chosen))
        nulls_first = _per_key("nulls_first", self.nulls_first, len(chosen))
        return list(zip(chosen, descending, nulls_first, strict=True))


class Dataset(ABC):
    """The rows of one or more inputs of the same type, numbered through them in order."""

    keys: Keys

    @abstractmethod
    def take(self, order: Rows) -> Any:
        """Return the rows at `order`, as the same kind of object as the input."""

    def sorted(self, workers: Workers) -> Any:
        return self.take(sorted_order(self.keys, workers))


def _per_key(option: str, flags: Flags, n_keys: int) -> list[bool]:
    listed = list(flags) if isinstance(flags, list | tuple | np.ndarray) else [flags] * n_keys
    if len(listed) != n_keys or not all(isinstance(flag, bool | np.bool_) for flag in listed):
        raise SortError(
            f"`{option}` must be True, False or one of those for each key ({n_keys}), "
            f"not {flags!r}."
        )
    return [bool(flag) for flag in listed]
