"""The pieces of a run that need no sort: the clock, the search, the disks and redaction."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from sortbench.run import minute, storage
from sortbench.run.clock import time_process
from sortbench.run.cluster import Cluster
from sortbench.run.machine import describe_disk
from sortbench.run.redaction import redact_command
from sortcore import SortError

MOUNTS = r"""/dev/sda1 / ext4 rw 0 0
tmpfs /in\040memory tmpfs rw 0 0
/dev/sdb /hidden xfs rw 0 0
/dev/zram0 /hidden ext4 rw 0 0
/dev/sdc /packed btrfs rw,compress=zstd:3 0 0
overlay /container overlay rw 0 0
"""


def test_the_clock_does_not_count_our_own_memory():
    ballast = np.ones(200_000_000, np.uint8)
    timing = time_process([sys.executable, "-c", "data = b'x' * 50_000_000; exit(7)"])
    assert timing.status == 7
    assert 50_000_000 < timing.peak_memory_bytes < ballast.nbytes / 2


@pytest.mark.parametrize(
    "seconds_for",
    [
        lambda count: 0.3 + count / 1e7,
        lambda count: 50 + count / 1e5,
        lambda count: count / 1e3,
        lambda count: count / 1e7 * (1 if count < 4e8 else 3),
    ],
)
def test_the_search_ends_near_the_limit(seconds_for):
    count = minute.search(seconds_for, 60, 10**6, 10**12)
    assert seconds_for(count) <= 60
    assert seconds_for(count) >= 57 or seconds_for(count * 1.05) > 60


def test_one_slow_run_does_not_end_the_search():
    hiccups = [0, 0, 100]
    count = minute.search(lambda n: n / 1e7 + (hiccups.pop(0) if hiccups else 0), 60, 10**6, 10**12)
    assert 57e7 <= count <= 60e7


def test_the_search_stays_within_the_space():
    tried = []
    assert minute.search(lambda count: tried.append(count) or 1, 60, 100, 5000) == 5000
    assert max(tried) == 5000


def test_a_time_shorter_than_start_up_is_an_error():
    with pytest.raises(SortError, match="more --seconds"):
        minute.search(lambda count: 0.2, 0.1, 10**6, 10**9)


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's table of mounts")
@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("/hidden-not", ("ext4", False, False)),
        ("/in memory/a", ("tmpfs", True, False)),
        ("/hidden", ("ext4", True, False)),
        ("/packed/a", ("btrfs", False, True)),
        ("/container", ("overlay", None, None)),
    ],
)
def test_file_systems_are_recognised(folder, expected):
    disk = describe_disk(["input"], folder, MOUNTS)
    assert (disk.file_system, disk.in_memory, disk.compresses) == expected


def test_the_probe_never_repeats_a_page():
    buffer, pages = np.empty(4 << 20, np.uint8), set()
    for block in storage._noise(3 * len(buffer)):
        block.fill(buffer)
        pages.update(map(bytes, buffer.reshape(-1, 4096)))
    assert len(pages) == 3 * 1024


def test_every_node_evicts_and_the_worst_counts(tmp_path):
    shares = {"a": 0.0, "b": 0.4}

    def everywhere(function):
        is_eviction = getattr(function, "func", None) is storage.evict
        return shares if is_eviction else {name: function() for name in shares}

    cluster = Cluster(SimpleNamespace(on_every_node=everywhere))
    assert [node.name for node in cluster.nodes] == ["a", "b"]
    assert cluster.evict([str(tmp_path)]) == 0.4


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["--peer", "KEY='a SECRET' sh -pSECRET {input}"], "--peer 'sh ...'"),
        (["--peer=KEY=$(cat SECRET) sh"], "'--peer=command ...'"),
        (["--peer", "--a='SECRET"], "--peer 'command ...'"),
        (["--address", "ray://me:SECRET@head:1?token=SECRET"], "--address ..."),
        (["--address", "head:6379"], "--address head:6379"),
        (["--address=me:SE/CR@ET@head:1"], "--address=..."),
        (["--dir", "s3://bucket/a?sig=SECRET"], "--dir s3://bucket/a"),
        (["--dir", "a@b c", "--size=1GB"], "--dir 'a@b c' --size=1GB"),
    ],
)
def test_credentials_leave_the_command(arguments, shown):
    assert redact_command(["bench", *arguments]) == f"graysort bench {shown}"
