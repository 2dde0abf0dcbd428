"""Rows as Arrow record batches, and the files that hold them: Parquet and Arrow IPC.

pyarrow's own allocator keeps tens of MB for each thread, which would break memory limits. So this
import makes the system's allocator the default, unless the user has named one.
"""

import os
import sys
from importlib import import_module

from sortcore.workspace import Workspace

_CHOICE = "ARROW_DEFAULT_MEMORY_POOL"
_SYSTEM_BYTES_PER_THREAD = 12_000_000
_OWN_BYTES_PER_THREAD = 30_000_000
# How much of pyarrow's code is resident varies by this much with the state of the page cache.
_CODE_BYTES = 32_000_000
_SMALL_LIMIT = 64_000_000  # It has nothing to spare.


def _prefer_system_allocator() -> bool:
    """Return whether Parquet's pages use it too: theirs is fixed when pyarrow is imported."""
    if _CHOICE in os.environ:
        return os.environ[_CHOICE] == "system"
    is_in_time = "pyarrow" not in sys.modules
    os.environ[_CHOICE] = "system"
    pa = import_module("pyarrow")
    pa.set_memory_pool(pa.system_memory_pool())
    del os.environ[_CHOICE]
    return is_in_time


_IS_ALL_SYSTEM = _prefer_system_allocator()


def allow_for_allocator(workspace: Workspace) -> None:
    """Count what the allocator keeps for each thread against the limit, before any work starts."""
    thread_bytes = _SYSTEM_BYTES_PER_THREAD if _IS_ALL_SYSTEM else _OWN_BYTES_PER_THREAD
    workspace.reserve(code_bytes(workspace.memory), thread_bytes)


def code_bytes(memory: int) -> int:
    """Return the part of a memory limit that is left for pyarrow's code."""
    return min(_CODE_BYTES, max(0, memory - _SMALL_LIMIT) // 2)
