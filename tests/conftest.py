import ctypes
import fcntl
import socket
import struct
import sys

import pytest
from ray_cluster import Cluster

CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def pytest_configure():
    """Where the user may, run in a network namespace that has nothing but loopback."""
    if sys.platform == "linux" and ctypes.CDLL(None).unshare(CLONE_NEWNET) == 0:
        with socket.socket() as control:
            fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


@pytest.fixture(scope="session")
def ray_cluster():
    """Three Ray nodes on this host. Commands join it with `--address ray_cluster.address`."""
    pytest.importorskip("ray")
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def ray_engine(ray_cluster):
    with ray_cluster.engine() as engine:
        yield engine
