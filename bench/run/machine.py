"""What a node can tell about itself: its processor, its load and its file systems."""

import os
import platform
import re
import subprocess
import sys
from pathlib import Path

from sortbench.report.record import Disk, Node
from sortcore.allocation import available_memory, available_threads
from sortcore.buffers import PAGE, allocate
from sortcore.timeline import NODE

_IN_MEMORY = {"tmpfs", "ramfs", "devtmpfs", "rootfs"}
_NEVER_COMPRESS = {"ext2", "ext3", "ext4", "xfs", "apfs", "hfs", "exfat", "vfat", *_IN_MEMORY}
_COMPRESS_BY_OPTION = {"btrfs", "f2fs"}
_HIDE_THEIR_STORAGE = ("overlay", "fuse", "9p", "virtiofs", "unknown")
_LINUX_MOUNT = re.compile(r"^(?P<device>\S+) (?P<place>\S+) (?P<kind>\S+) (?P<options>\S+) ", re.M)
_MACOS_MOUNT = re.compile(
    r"^(?P<device>.+) on (?P<place>.+) \((?P<kind>\w+)(?P<options>.*)\)", re.M
)


def describe_node() -> Node:
    system = f"{platform.system()} {platform.release()} {platform.machine()}"
    return Node(NODE, NODE, _processor(), available_threads(), available_memory(), system)


def busy_seconds() -> float | None:
    """Return the CPU time that all processes on this host have used, where Linux tells it."""
    if sys.platform != "linux":
        return None
    user, nice, system, _, _, irq, soft_irq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + soft_irq) / os.sysconf("SC_CLK_TCK")


def describe_disk(roles: list[str], folder: str, mounts: str | None = None) -> Disk:
    """Find the file system of `folder` in a table of `mounts`, by default the system's."""
    mounts = _mount_table() if mounts is None else mounts
    path = Path(os.path.realpath(folder))
    device, kind, options, depth = "", "unknown", "", -1
    for mount in (_MACOS_MOUNT if sys.platform == "darwin" else _LINUX_MOUNT).finditer(mounts):
        place = Path(re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), mount["place"]))
        # Of two mounts at one place, the later hides the earlier.
        if path.is_relative_to(place) and len(place.parts) >= depth:
            device, kind, options = mount.group("device", "kind", "options")
            depth = len(place.parts)
    in_memory = kind in _IN_MEMORY or device.startswith(("/dev/ram", "/dev/zram"))
    is_hidden = kind.startswith(_HIDE_THEIR_STORAGE) or device.startswith("/dev/loop")
    compresses = "compress" in options if kind in _NEVER_COMPRESS | _COMPRESS_BY_OPTION else None
    return Disk(roles, str(path), kind, None if is_hidden else in_memory, compresses)


def _mount_table() -> str:
    if sys.platform == "darwin":
        return _output_of("/sbin/mount")
    return os.fsdecode(Path("/proc/self/mounts").read_bytes())


def _processor() -> str:
    if sys.platform == "darwin":
        return _output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string").strip()
    name = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M)
    return name[1].strip() if name else platform.machine()


def _output_of(*command: str) -> str:
    return os.fsdecode(subprocess.run(command, capture_output=True).stdout)


def touch_memory(n_bytes: int) -> None:
    """Use and free this much. A hypervisor takes back idle memory, and is slow to return it."""
    allocate(n_bytes)[::PAGE] = 1
