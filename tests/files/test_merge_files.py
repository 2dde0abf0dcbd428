import numpy as np
import patterns
import pytest
from programs import run
from record_files import read_parts
from record_oracle import sort_by_fields

from sortcore import SortError, merge_files
from sortcore.keys import Field


def write_runs(folder, records, n_runs):
    folder.mkdir()
    cuts = np.sort(np.random.default_rng(0).integers(0, len(records), n_runs - 1))
    for idx, run_records in enumerate(np.split(records, cuts)):
        run_records[patterns.stable_order(run_records)].tofile(folder / f"{idx:04}")
    return records[patterns.stable_order(records)].tobytes()


@pytest.mark.parametrize("pattern", ["uniform", "all_equal", "two_values", "zipf_2", "descending"])
@pytest.mark.parametrize(("n_runs", "memory"), [(1, "4MB"), (5, "4MB"), (40, None), (400, "4MB")])
def test_merges_stably(tmp_path, pattern, n_runs, memory):
    expected = write_runs(tmp_path / "in", patterns.records(pattern, 60_000), n_runs)
    result = merge_files(tmp_path / "in", tmp_path / "out", memory=memory, record_size=100)
    assert result.rows == 60_000
    assert (tmp_path / "out").read_bytes() == expected


def test_merges_into_parts(tmp_path):
    expected = write_runs(tmp_path / "in", patterns.records("uniform", 60_000), 6)
    merge_files(tmp_path / "in", tmp_path / "out", parts=4, memory="4MB")
    parts = read_parts(tmp_path / "out")
    assert b"".join(parts) == expected
    assert max(map(len, parts)) < 1.5 * len(expected) / 4


def test_takes_the_keys_of_sort(tmp_path):
    fields = [Field(5, 1, "int", descending=True), Field(0, 4, "float", big_endian=True)]
    records = patterns.records("uniform", 4_000, size=12)
    for name, half in zip("ab", np.split(records, 2), strict=True):
        sort_by_fields(half, fields).tofile(tmp_path / name)
    keys = ["--key", "5:1:int:desc", "--key", "0:4:floatbe"]
    run("graysort", "merge", "a", "b", "-o", "out", "--record-size", 12, *keys, cwd=tmp_path)
    assert (tmp_path / "out").read_bytes() == sort_by_fields(records, fields).tobytes()


@pytest.mark.parametrize("row", [1, 2_999, 29_999])
def test_an_unsorted_input_is_named_and_nothing_is_written(tmp_path, row):
    records = patterns.records("uniform", 30_000)
    records = records[patterns.stable_order(records)]
    records.tofile(tmp_path / "good")
    records[[row - 1, row]] = records[[row, row - 1]]
    records.tofile(tmp_path / "bad")
    with pytest.raises(SortError, match=f"bad is not sorted: row {row:,} "):
        merge_files([tmp_path / "good", tmp_path / "bad"], tmp_path / "out", memory="4MB")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad", "good"]


def test_no_inputs_merge_to_an_empty_file(tmp_path):
    (tmp_path / "in").mkdir()
    merge_files(tmp_path / "in", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == b""
