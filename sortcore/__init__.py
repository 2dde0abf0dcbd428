"""Stable, parallel sorting of arrays, tables and files."""

from importlib import import_module
from typing import TYPE_CHECKING

from sortcore.errors import SortError

if TYPE_CHECKING:
    from sortcore.files import merge_files, plan_sort, sort_file

# Each name is imported on first use, so a program pays only for what it calls.
_MODULES = {
    "merge_files": "sortcore.files",
    "plan_sort": "sortcore.files",
    "sort_file": "sortcore.files",
}

__all__ = ["SortError", "merge_files", "plan_sort", "sort_file"]


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'sortcore' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_MODULES[name]), name)
        return globals()[name]
