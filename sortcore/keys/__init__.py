"""Descriptions of keys, and their one order-preserving encoding. `keys.arrow` adds Arrow's."""

from sortcore.keys._values import Values
from sortcore.keys.keys import Keys
from sortcore.keys.records import Field, FieldType, record_keys

__all__ = ["Field", "FieldType", "Keys", "Values", "record_keys"]
