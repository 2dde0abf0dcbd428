"""One record in every form, and back from JSON."""

import json
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from reports import DISK, make_node, make_report, make_run, make_series

from sortbench.report import charts
from sortbench.report.markdown import to_markdown
from sortbench.report.page import to_html
from sortbench.report.record import MinuteSearch, Peer, Task
from sortbench.report.saved import load_report, to_json
from sortbench.report.sections import describe
from sortbench.report.terminal import print_document
from sortcore import SortError

VERSION_1 = Path(__file__).with_name("report-v1.json")


@pytest.fixture(params=["terminal", "markdown", "html"])
def show(request, capsys):
    def on_terminal(report):
        print_document(describe(report))
        return capsys.readouterr().out

    forms = {"html": to_html, "markdown": lambda report: to_markdown(describe(report))}
    return forms.get(request.param, on_terminal)


def full_report(text="plain"):
    tasks = [Task("write", text, 1.0, 3.0, 10**9), Task(text, "b", 1.0, 2.0, 0)]
    peers = [Peer(text, [make_run(25.0)]), Peer("absent", problem=text)]
    series = make_series(
        9.0, 10.0, 12.0, tasks=tasks, peers=peers, disks=[replace(DISK, folder=text)]
    )
    series = replace(series, profile=replace(series.profile, range_rows=[1, 2, 3]))
    return make_report(
        series,
        make_series(15.0, data="skewed"),
        command=text,
        engine="ray",
        nodes=[make_node(text), make_node("b")],
        price_per_hour=3.6,
        minute=MinuteSearch(60.0, [(10**9, 10.0)], True),
    )


def test_every_form_tells_the_same_story(show):
    shown = show(full_report())
    for words in ("0.00600 TB/min", "4c4e32cca7d315", "30.0%", "$10.0 per TB", "2.50x", "1.50x"):
        assert words in shown
    for words in ("Free space ended the search", "Slowest node", "Hadoop 2009", "not an official"):
        assert words in shown
    assert shown.index("Verdict") < shown.index("Rate") < shown.index("Rules")


def test_an_invalid_run_shows_no_rate(show):
    shown = show(make_report(make_series(runs=[make_run(disorder="Record 5 is out of order.")])))
    assert "NOT VALID" in shown
    assert "Record 5" in shown
    assert "TB/min" not in shown
    assert "MB/s" not in shown


def test_an_invalid_peer_shows_no_rate(show):
    peer = Peer("cheat", [make_run(1.234, disorder="Record 5 is out of order.")])
    shown = show(make_report(make_series(peers=[peer])))
    assert "cheat has no rate" in shown
    assert "1.234" not in shown


def test_a_cached_rate_is_marked(show):
    shown = show(make_report(make_series(runs=[make_run(cached_share=1.0)])))
    assert "GraySort-style" in shown
    assert "(100 MB/s), cached input" in shown


def test_no_control_character_gets_through(show):
    shown = show(full_report("a\x1b[2J\udcffb\nc"))
    assert "\x1b" not in shown
    assert "2J?b?c" in shown


def test_the_page_is_self_contained_and_text_stays_text():
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            found.update([tag], dict(attributes))

    found = set()
    page = to_html(full_report('"><script src=x onload="y">'))
    Tags().feed(page)
    assert {"svg", "rect", "path"} <= found
    assert not {"script", "link", "img", "src", "onload"} & found
    assert "url(" not in page


def test_markup_stays_text_in_markdown_and_on_the_terminal(capsys):
    document = describe(full_report("[red]a|<b>"))
    assert r"\[red\]a\|\<b\>" in to_markdown(document)
    print_document(document)
    assert "[red]a|<b>" in capsys.readouterr().out


def test_throughput_spreads_bytes_over_each_task():
    plot = charts.throughput(make_series().profile)
    top = 100 * float(plot.ticks[1][1]) / plot.ticks[1][0]
    assert [plot.heights["write"][at] * top / 100 for at in (10, 30)] == pytest.approx(
        [0, 250], abs=1
    )


def test_a_long_run_makes_a_small_page():
    tasks = [Task("read", "a", at / 5000, (at + 0.5) / 5000, 100) for at in range(50_000)]
    series = make_series(tasks=tasks)
    series = replace(series, profile=replace(series.profile, range_rows=[5] * 16_000))
    assert len(to_html(make_report(series))) < 100_000


def test_json_gives_the_record_back(tmp_path):
    (tmp_path / "r.json").write_text(to_json(full_report()))
    assert load_report(tmp_path / "r.json") == full_report()


def test_a_report_of_version_1_still_opens(show):
    """Never regenerate this file: it stands for the reports that users have stored."""
    saved, report = json.loads(VERSION_1.read_text()), load_report(VERSION_1)
    assert saved["schema_version"] == 1
    assert saved.keys() <= json.loads(to_json(report)).keys()
    assert report.headline.seconds == saved["seconds"]
    assert saved["checksum"] in show(report)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}", b"{", b"\xff{", b'{"a":' * 100_000], ids=len
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "r.json").write_bytes(content)
    with pytest.raises(SortError, match=r"r\.json: damaged, or not a report"):
        load_report(tmp_path / "r.json")


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


@pytest.mark.parametrize("damage", [None, 0, -1, float("nan"), "x", []])
def test_damage_anywhere_is_refused_or_harmless(tmp_path, damage):
    document = json.loads(to_json(full_report()))
    del document["rules"], document["runs"], document["phases"]
    n_refused = 0
    for holder, key in places(document):
        intact, holder[key] = holder[key], damage
        (tmp_path / "r.json").write_text(json.dumps(document))
        try:
            assert to_markdown(describe(load_report(tmp_path / "r.json")))
        except SortError:
            n_refused += 1
        holder[key] = intact
    assert n_refused > 10
