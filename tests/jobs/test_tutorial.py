import re
from pathlib import Path

import duckdb

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"
STEP = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)


def test_each_step_prints_what_the_page_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    steps, names = STEP.findall(TUTORIAL.read_text()), {}
    for code, shown in steps:
        exec(code, names)
        assert capsys.readouterr().out == shown
    totals = "select state, sum(dollars) from 'donations.parquet' where dollars >= 500 group by 1"
    ranking = duckdb.connect().sql(f"{totals} order by 2 desc limit 3").fetchall()
    assert steps[1][1] == "".join(f"{state} {dollars}\n" for state, dollars in ranking)
