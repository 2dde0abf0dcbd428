"""What sorts of text and tables import, and that they run on a cluster as they do here."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from sortcore import sort_file
from valsort import validate

N_ROWS = 150_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    notes = [f"{n}" + "\n1,2\n" * (n > N_ROWS // 2) + "x" * 30 for n in range(N_ROWS)]
    table = pa.table({"k": [n * 7919 % 5000 for n in range(N_ROWS)], "note": notes})
    pyarrow.csv.write_csv(table, folder / "in.csv")
    pyarrow.csv.write_csv(table, folder / "in.txt")
    pq.write_table(table, folder / "in.parquet", 20_000)
    with pa.ipc.new_file(folder / "in.arrow", table.schema) as writer:
        writer.write_table(table, 20_000)
    return folder


@pytest.mark.parametrize(
    ("name", "unwanted"), [("in.csv", "pyarrow"), ("in.txt", "pyarrow"), ("in.parquet", "pandas")]
)
def test_slow_imports_are_spared(folder, tmp_path, name, unwanted):
    program = (
        "import sys, sortcore; sortcore.sort_file(*sys.argv[1:3], by=1, memory='8MB'); "
        "assert sys.argv[3] not in sys.modules"
    )
    words = [sys.executable, "-c", program, folder / name, tmp_path / "out", unwanted]
    assert subprocess.run(words).returncode == 0


def test_rows_that_unique_drops_are_not_held_until_a_row_group_is_full(tmp_path):
    keys = np.arange(100_000) % 500
    table = pa.table({f"c{place}": keys for place in range(20)})
    pq.write_table(pa.concat_tables([table] * 5), tmp_path / "in.parquet", 10_000)
    program = (
        "import sys, sortcore; "
        "sortcore.sort_file(*sys.argv[1:], by=1, unique=True, memory='16MB', threads=2); "
        "import pyarrow; print(pyarrow.default_memory_pool().max_memory())"
    )
    words = [sys.executable, "-c", program, tmp_path / "in.parquet", tmp_path / "out"]
    assert int(subprocess.check_output(words)) < 32_000_000  # The input holds 80 MB.
    assert pq.read_table(tmp_path / "out") == table[:500]


@pytest.mark.parametrize("name", ["in.txt", "in.csv", "in.parquet", "in.arrow"])
def test_ray_gives_the_same_parts(folder, tmp_path, ray_engine, name):
    source, options = folder / name, {"by": 1, "memory": "256MB"}
    local = sort_file(source, tmp_path / "local", parts=4, **options)
    spread = sort_file(source, tmp_path / "ray", parts=4, engine=ray_engine, **options)
    assert spread.part_rows == local.part_rows
    assert "send" in {task.phase for task in spread.tasks}
    read = {
        ".parquet": pq.read_table,
        ".arrow": lambda path: pa.ipc.open_file(path).read_all(),
    }.get(source.suffix, lambda path: path.read_bytes())
    for part in (tmp_path / "local").glob("part-*"):
        assert read(tmp_path / "ray" / part.name) == read(part)
    assert validate(tmp_path / "ray", input=source, engine=ray_engine, **options).is_valid
