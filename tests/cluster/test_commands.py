import os
import subprocess
import sys

import pytest
from programs import run
from record_files import write_records

pytest.importorskip("ray")

# Lists what the private Ray listens on, and what a task sees as its HOME.
INSPECT_PRIVATE_RAY = """
import os, ray, psutil  # Ray brings psutil along.
from sortjobs.engines import open_engine

with open_engine("ray", memory="400MB") as engine:
    print(*engine.on_every_node(lambda: os.environ["HOME"]).values())
    started = psutil.Process().children(recursive=True)
    sockets = [each for process in started for each in process.net_connections()]
    print(*{address.ip for each in sockets for address in (each.laddr, each.raddr) if address})
print(os.environ["HOME"], len(psutil.wait_procs(started, timeout=10)[1]))
"""

DRIVER_PEAK = """
import sys, sortcore
from sortjobs.engines import open_engine

with open_engine("ray", sys.argv[1]) as engine:
    for copies in (1, 12):
        sortcore.sort_file(["in"] * copies, "out", memory="256MB", engine=engine)
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def test_a_private_ray_stays_on_loopback_and_stops(tmp_path):
    environment = {name: value for name, value in os.environ.items() if "RAY_" not in name}
    command = [sys.executable, "-c", INSPECT_PRIVATE_RAY]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    tasks_home, addresses, afterwards = done.stdout.splitlines()
    assert tasks_home == os.environ["HOME"]
    assert {ip.removeprefix("::ffff:") for ip in addresses.split()} <= {"127.0.0.1", "::1"}
    assert afterwards == f"{os.environ['HOME']} 0"


def test_sort_on_a_private_ray(tmp_path):
    expected = write_records(tmp_path / "in")
    done = run(
        "graysort",
        *["sort", "in", "-o", "out", "--engine", "ray", "--memory", "300MB"],
        cwd=tmp_path,
    )
    assert (done.returncode, done.stdout) == (0, "")
    assert (tmp_path / "out").read_bytes() == expected
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]


def test_gen_sort_and_validate_on_a_cluster(tmp_path, ray_cluster):
    for command in ("gen 10MB in --parts 4", "sort in -o out", "validate out --input in"):
        done = run("graysort", *command.split(), "--address", ray_cluster.address, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    assert run("valsort", "out", cwd=tmp_path).stderr.startswith("Records: 100000\n")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_driver_does_not_grow_with_the_job(tmp_path, ray_cluster):
    write_records(tmp_path / "in", n=1_000_000)
    command = [sys.executable, "-c", DRIVER_PEAK, ray_cluster.address]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    small, large = map(int, done.stdout.split())
    assert large - small < 30_000  # kB
    (tmp_path / "out").unlink()
