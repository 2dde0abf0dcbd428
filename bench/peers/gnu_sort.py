"""GNU sort, in byte order. It sorts lines, so each record must be one."""

import os
import shutil
import subprocess

from sortbench.peers.job import PeerJob


def find_program() -> str | None:
    """Return GNU's `sort`, which Homebrew calls `gsort`."""
    for program in filter(None, map(shutil.which, ("gsort", "sort"))):
        if b"GNU" in subprocess.run([program, "--version"], capture_output=True).stdout:
            return program
    return None


def sort_file(job: PeerJob) -> None:
    offset, length = job.key
    words = [find_program() or "sort", "-T", job.scratch_folder, "-o", job.output]
    words += ["-S", f"{job.memory}b" if job.memory else "75%"]
    if job.threads:
        words.append(f"--parallel={job.threads}")
    if offset:  # Otherwise whole lines compare faster, and are in key order too.
        words += ["-s", "-t", r"\0", f"-k1.{offset + 1},1.{offset + length}"]
    done = subprocess.run([*words, "--", *job.inputs], env=os.environ | {"LC_ALL": "C"})
    if done.returncode:
        raise ChildProcessError(f"sort ended with status {done.returncode}")
