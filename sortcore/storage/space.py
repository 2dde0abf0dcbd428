"""Refuses work that the disks cannot hold, before it starts."""

import os
from collections import Counter
from collections.abc import Sequence

from sortcore.errors import SortError
from sortcore.storage.disk import require_space


def check_space(
    scratch_folders: Sequence[str], scratch_bytes: int, output_folder: str | None, output_bytes: int
) -> None:
    """Scratch is spread evenly over its folders, and shrinks as the output grows."""
    for folder in scratch_folders:
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
            raise SortError(f"{folder}: cannot write scratch here. Name a folder with --scratch.")
    devices = {folder: os.stat(folder).st_dev for folder in scratch_folders if scratch_bytes}
    shares = Counter(devices[folder] for folder in scratch_folders if scratch_bytes)
    for folder, device in devices.items():
        need = scratch_bytes * shares[device] // len(scratch_folders)
        require_space(folder, need, "scratch", "Free some, or name a larger disk with --scratch.")
    if output_folder:
        require_space(output_folder, output_bytes, "the output", "Free some, or use another disk.")
