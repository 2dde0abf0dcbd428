"""Rows as Arrow record batches, and the files that hold them: Parquet and Arrow IPC."""

import os
from importlib import import_module

# pyarrow's own allocator keeps tens of MB for each thread, which would break small memory limits.
# It is chosen once, on import, so this has no effect in a program that has imported pyarrow.
if "ARROW_DEFAULT_MEMORY_POOL" not in os.environ:
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
    import_module("pyarrow").default_memory_pool()
    del os.environ["ARROW_DEFAULT_MEMORY_POOL"]
