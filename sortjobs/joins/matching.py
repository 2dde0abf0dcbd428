"""The side of a join that is held in memory, and the search for its keys."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# `pyarrow.acero` exports the same classes, but also imports pandas: 60 MB and 0.15 s.
from pyarrow._acero import Declaration, HashJoinNodeOptions, TableSourceNodeOptions

from sortcore.kernels import sorted_order
from sortcore.kernels.arrow import take_rows
from sortcore.kernels.equality import equal_keys, hash_keys, run_bounds
from sortcore.keys.arrow import kind_of
from sortcore.rows import Indices
from sortcore.workers import Workers
from sortjobs.arrays import from_numpy, to_numpy
from sortjobs.joins import _lookup
from sortjobs.joins.keys import keys_of

ABSENT = -1


class KeyIndex:
    """Numbers the distinct keys. Key i is that of the rows `rows[bounds[i] : bounds[i + 1]]`."""

    def __init__(self, keys: Sequence[pa.RecordBatch], is_present: NDArray[np.bool_]) -> None:
        """Rows whose key is not present are left out, so that they match nothing."""
        self.rows: Indices = np.flatnonzero(is_present)
        self.bounds: Indices = np.arange(len(self.rows) + 1)
        self._distinct = take_rows(keys, self.rows)
        if not self._index_if_distinct():
            with Workers(1) as this_thread:
                order = sorted_order(keys_of(self._distinct), this_thread)
            ordered = take_rows([self._distinct], order)
            self.rows, self.bounds = self.rows[order], run_bounds(keys_of(ordered))
            self._distinct = take_rows([ordered], self.bounds[:-1])
            self._index_if_distinct()
        self.has_repeats = len(self._distinct) < len(self.rows)

    def __len__(self) -> int:
        return len(self._distinct)

    def _index_if_distinct(self) -> bool:
        return False

    def find(self, keys: pa.RecordBatch) -> Indices:
        """Return the number of each key, or `ABSENT`. pyarrow builds its table on every call."""
        found = np.full(len(keys), ABSENT)
        names = keys.schema.names
        options = HashJoinNodeOptions("inner", names, names, ["row"], ["key"])
        sides = [_numbered(keys, "row"), _numbered(self._distinct, "key")]
        for batch in Declaration("hashjoin", options, sides).to_table(False).to_batches():
            found[to_numpy(batch["row"], np.int64)] = to_numpy(batch["key"], np.int64)
        return found


class HashIndex(KeyIndex):
    """Keeps a table of hashes, for a side that very many batches are matched against."""

    def _index_if_distinct(self) -> bool:
        self._keys = keys_of(self._distinct)
        self._table = _lookup.build(hash_keys(self._keys))
        # Different keys of one word never have the same hash.
        types = self._distinct.schema.types
        self._is_exact = (
            len(types) == 1 and kind_of(types[0]) != "text" and types[0].bit_width <= 64
        )
        return self._table is not None

    def find(self, keys: pa.RecordBatch) -> Indices:
        if self._table is None:  # Two of the keys share their hash.
            return super().find(keys)
        wanted = keys_of(keys)
        found = _lookup.find(self._table, hash_keys(wanted))
        if wanted.nullable or not self._is_exact:
            rows = np.flatnonzero(found != ABSENT)
            found[rows[~equal_keys(wanted, rows, self._keys, found[rows])]] = ABSENT
        return found


def _numbered(keys: pa.RecordBatch, name: str) -> Declaration:
    table = pa.Table.from_batches([keys.append_column(name, from_numpy(np.arange(len(keys))))])
    return Declaration("table_source", TableSourceNodeOptions(table))
