"""A private S3 server, SeaweedFS, that listens on loopback alone."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from pyarrow import fs

BUCKET = "bucket"
ACCESS_KEY, SECRET_KEY = "dummyaccesskey", "dummy/secret+key"
MISSING = "SeaweedFS is not installed: put `weed` on the PATH, or run .ci/run, which fetches it"
WEED = shutil.which("weed") or shutil.which("weed", path=Path(__file__).parents[1] / ".tools/bin")
_SERVICES = ("master", "volume", "filer", "s3")

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Or the client asks a cloud address who it is.


@dataclass
class Server:
    port: int

    def url(self, path, secret=SECRET_KEY, bucket=BUCKET):
        options = f"endpoint_override=127.0.0.1:{self.port}&scheme=http&region=us-east-1"
        return f"s3://{ACCESS_KEY}:{quote(secret, safe='')}@{bucket}/{path}?{options}"

    def connect(self, **options):
        return fs.S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            endpoint_override=f"127.0.0.1:{self.port}",
            scheme="http",
            region="us-east-1",
            **options,
        )

    def put(self, path, data):
        with self.connect().open_output_stream(f"{BUCKET}/{path}", compression=None) as stream:
            stream.write(data)

    def contents(self, folder):
        """Return the bytes of each object under a folder, in order of name."""
        files = fs.SubTreeFileSystem(f"{BUCKET}/{folder}", self.connect())
        found = files.get_file_info(fs.FileSelector("", allow_not_found=True, recursive=True))
        names = sorted(entry.path for entry in found if entry.is_file)
        return {name: files.open_input_file(name).read() for name in names}


@contextmanager
def running_server(folder):
    identity = {
        "name": "tests",
        "credentials": [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{service}.port{kind}" for service in _SERVICES for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    options = [
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none"),
        *("-dir=.", "-volume.max=100", "-volume.minFreeSpace=0"),
        *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with open(folder / "log", "w") as log:
        process = subprocess.Popen([WEED, "server", *options], cwd=folder, stdout=log, stderr=log)
    try:
        server = Server(ports["s3.port"])
        _await_bucket(server, process, folder / "log")
        yield server
    finally:
        process.kill()
        process.wait()
        for port in ports.values():  # It makes these wherever it runs.
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()


def _free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]


def _await_bucket(server, process, log):
    deadline = time.monotonic() + 60
    while True:
        try:
            socket.create_connection(("127.0.0.1", server.port)).close()
            server.connect(allow_bucket_creation=True).create_dir(BUCKET)
            for _ in range(2):  # The second waits out the server's 15 seconds of warming up.
                server.put("ready", bytes(4096))
            return
        except OSError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"SeaweedFS did not start:\n{log.read_text()}") from None
            time.sleep(0.1)
