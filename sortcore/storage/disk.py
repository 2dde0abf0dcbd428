"""Reads, writes and syncs on a descriptor, past the page cache where the file system allows."""

import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress

from sortcore.buffers import Bytes
from sortcore.errors import SortError
from sortcore.sizes import format_size

_DIRECT = getattr(os, "O_DIRECT", 0)


def set_direct(descriptor: int, direct: bool) -> None:
    """Turn direct I/O on or off. Where it is refused, the page cache serves instead."""
    flags = fcntl.fcntl(descriptor, fcntl.F_GETFL)
    with suppress(OSError):
        fcntl.fcntl(descriptor, fcntl.F_SETFL, flags | _DIRECT if direct else flags & ~_DIRECT)


def read_at(descriptor: int, offset: int, buffer: Bytes, at_least: int) -> int:
    """Read into `buffer` until `at_least` bytes have come or the file ends. Return the count."""
    done = 0
    while done < at_least and (count := _transfer(os.preadv, descriptor, buffer, offset, done)):
        done += count
    return done


def write_at(descriptor: int, offset: int, buffer: Bytes) -> None:
    done = 0
    while done < len(buffer):
        done += _transfer(os.pwritev, descriptor, buffer, offset, done)


def _transfer(call: Callable[..., int], descriptor: int, buffer: Bytes, at: int, done: int) -> int:
    rest = [buffer[done : done + (1 << 30)]]  # macOS refuses 2 GiB in one call.
    try:
        return call(descriptor, rest, at + done)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    # Some file systems accept the direct flag and then refuse the transfer.
    set_direct(descriptor, False)
    return call(descriptor, rest, at + done)


def drop_cached(descriptor: int) -> None:
    if hasattr(os, "posix_fadvise"):
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def prepare_stream(descriptor: int) -> None:
    os.set_blocking(descriptor, True)  # Otherwise a pause would look like the end of the data.
    widen_pipe(descriptor)


def widen_pipe(descriptor: int) -> None:
    """Let a pipe hold 1 MiB, so that its two ends wake each other less often."""
    with suppress(AttributeError, OSError):
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)


def can_sync(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISREG(mode) or stat.S_ISBLK(mode)


def sync(descriptor: int) -> None:
    """Return once the file is on non-volatile storage."""
    if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, fsync leaves the data in the drive's cache.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(path: str) -> None:
    """Make the names in a folder durable, if the folder can be opened and synced at all."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:
        return
    try:
        sync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)


def require_space(folder: str, n_bytes: int, purpose: str, advice: str) -> None:
    usage = shutil.disk_usage(folder)
    if usage.total and usage.free < n_bytes:  # Some FUSE file systems report no size.
        raise SortError(
            f"{folder}: not enough free space for {purpose}: {format_size(n_bytes)} needed, "
            f"{format_size(usage.free)} free. {advice}"
        )
