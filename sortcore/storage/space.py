"""Refuses work that the disks cannot hold, before it starts."""

import os
from collections import Counter
from collections.abc import Sequence

from sortcore.errors import SortError
from sortcore.storage.disk import require_space


def check_space(
    scratch_folders: Sequence[str], scratch_bytes: int, output_folder: str | None, output_bytes: int
) -> None:
    """Scratch shrinks as the output grows, so the two are not added up."""
    for folder in scratch_folders:
        if not (os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)):
            why = "it is read-only" if os.path.isdir(folder) else "there is no such folder"
            raise SortError(
                f"{folder}: cannot write scratch here, as {why}. Name another with --scratch."
            )
    if scratch_bytes:
        advice = "Free some, or name a larger disk with --scratch."
        for folder, need in scratch_by_disk(scratch_folders, scratch_bytes).items():
            require_space(folder, need, "scratch", advice)
    if output_folder:
        require_space(output_folder, output_bytes, "the output", "Free some, or use another disk.")


def scratch_by_disk(folders: Sequence[str], n_bytes: int, *known: str) -> Counter[str]:
    """Spread scratch evenly over the folders, and add it up for each file system.

    A file system goes by the name of a folder on it: one of those `known`, if there is one.
    """
    names = {os.stat(folder).st_dev: folder for folder in (*folders, *known)}
    needs: Counter[str] = Counter()
    for folder in folders:
        needs[names[os.stat(folder).st_dev]] += n_bytes // len(folders)
    return needs
