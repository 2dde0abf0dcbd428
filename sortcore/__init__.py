"""Stable, parallel sorting of arrays, tables and files."""

from sortcore.errors import SortError

__all__ = ["SortError"]
