"""`graysort gen` and `graysort validate`."""

import pytest
from gensort_cases import sorted_by_key
from programs import run

import gensort


def test_generate_sort_and_validate(tmp_path):
    generated = run("graysort", "gen", "100kB", "in", "--data", "ascii", "--parts", 3, cwd=tmp_path)
    assert generated.stdout == "Records: 1000\nChecksum: 1f5dfb3631a\n"
    unsorted = run("graysort", "validate", "in", cwd=tmp_path)
    assert unsorted.returncode == 1
    assert "ERROR - Record 2 (record 2 of in/part-00000) is below" in unsorted.stdout
    run("graysort", "sort", "in", "-o", "out", cwd=tmp_path, check=True)
    checked = run("graysort", "validate", "out", "--input", "in", cwd=tmp_path, check=True)
    assert checked.stdout.startswith(f"{generated.stdout}Duplicate keys: 0\nSUCCESS")
    wrong = run("graysort", "validate", "out", "--checksum", "1f5", "-q", cwd=tmp_path)
    assert wrong.returncode == 1
    assert wrong.stdout == "ERROR - The checksum differs from the expected 1f5.\n"


def test_a_file_is_no_witness_for_itself(tmp_path):
    gensort.generate_file(tmp_path / "data", 1)
    checked = run("graysort", "validate", "data", "--input", "./data", cwd=tmp_path, check=True)
    assert "cannot show a loss" in checked.stdout


def test_standard_streams():
    generated = run("graysort", "gen", "299", "-", "--start", 7, text=False)
    records = gensort.generate(2, start=7)
    assert generated.stdout == records.tobytes()
    assert generated.stderr.startswith(b"Records: 2\n")
    checked = run("graysort", "validate", "-", input=bytes(sorted_by_key(records)), text=False)
    assert checked.returncode == 0
    assert checked.stdout.startswith(generated.stderr)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gen", "lots", "out"], "not a size"),
        (["gen", "10", "out"], "less than one record"),
        (["gen", "1kB", "missing/out"], "missing/out: No such file"),
        (["validate", "missing"], "missing: No such file"),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, cause):
    result = run("graysort", *arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())
