"""Validation of sorted data: order, count, duplicate keys and the benchmark's checksum."""

from valsort.summary import Summary
from valsort.validation import Place, Validation, validate

__all__ = ["Place", "Summary", "Validation", "validate"]
