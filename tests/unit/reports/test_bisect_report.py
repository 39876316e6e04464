"""`report` on a bisect's folder."""

import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from saved_bisects import save_bisect

from benchcell.cli.dispatch import run_command
from benchcell.reports import render
from benchcell.reports.document import Section
from benchcell.results.saved import read_saved

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture
def report(capsys):
    def report(*words):
        code = run_command(["report", *map(str, words)])
        return code, "".join(capsys.readouterr())

    return report


@pytest.fixture
def folder(tmp_path):
    return save_bisect(tmp_path / "found")


@pytest.mark.parametrize("name", ["table", "markdown", "csv", "json", "html"])
def test_a_bisect_of_the_first_release_is_rendered_even_beside_a_run(report, name):
    code, text = report(FIXTURES / "format-1-bisect", FIXTURES / "format-1-run", "--format", name)
    assert (code, "5ec5c933a3" in text, "History" in text.partition("<script>")[0]) == (
        0,
        True,
        False,
    )


@pytest.mark.parametrize("name", ["junit", "github-benchmark"])
def test_a_format_that_cannot_show_a_bisect_names_those_that_can(report, folder, name):
    code, text = report(folder, "--format", name)
    assert (code, "choose from table, markdown, csv, json, html" in text) == (2, True)


def test_the_table_has_the_culprit_and_every_step(report, folder):
    _, text = report(folder)
    assert "Culprit: c20" in text
    flowing = " ".join(text.split())
    assert "time 1.00 ms to 1.10 ms, +10.0% (+8.4% to +11.7%) 100% of the whole gap" in flowing
    assert "2. candidate: c15 against c0 net/-/eager inconclusive time 1.00 ms to" in flowing
    assert "3. candidate, again: c15 against c0 net/-/eager good" in flowing
    assert "--build failed" in text


def test_markdown_shows_a_subject_as_text(report, folder):
    _, text = report(folder, "--format", "markdown")
    assert ("# Culprit: c20" in text, "<b>" in text) == (True, False)


def test_csv_has_a_row_for_each_step_and_json_the_whole_record(report, folder):
    (saved,) = json.loads(report(folder, "--format", "json")[1])
    rows = list(csv.DictReader(io.StringIO(report(folder, "--format", "csv")[1])))
    assert (saved["culprits"], saved["for"], len(rows)) == (["c20"], "slower", len(saved["steps"]))
    last = rows[-1]
    assert (last["base"], last["result"], float(last["ratio"])) == ("c19", "confirmed", 1.1)


def test_an_unfinished_bisect_says_so(report, tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1-bisect", tmp_path / "stopped")
    saved = json.loads((folder / "bisect.json").read_text())
    for steps in (saved["steps"][:2], []):
        stopped = {**saved, "finished": False, "culprits": [], "findings": [], "steps": steps}
        (folder / "bisect.json").write_text(json.dumps(stopped))
        for name in ("table", "markdown", "html"):
            code, text = report(folder, "--format", name)
            assert (code, "has not finished" in text) == (0, True)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', '{"good": "a", "steps": 1}'])
def test_a_damaged_record_is_refused(report, tmp_path, text):
    (tmp_path / "bisect.json").write_text(text)
    code, message = report(tmp_path)
    assert (code, "bisect.json" in message) == (2, True)


@pytest.mark.parametrize(
    ("shares", "texts"),
    [
        ([1.2], ["100% of the whole gap\n"]),
        ([0.9, 0.3], ["75% of the whole gap\n", "25% of the whole gap\n"]),
        ([0.8], ["80% of the whole gap; no culprit accounts for 20% of it"]),
    ],
)
def test_the_shares_of_a_gap_add_up(folder, shares, texts):
    saved = read_saved(folder, print)
    (finding,) = saved.bisect.findings
    effects = [replace(finding.effects[0], share=share) for share in shares]
    findings = tuple(replace(finding, effects=(effect,)) for effect in effects)
    text = render.text(replace(saved, bisect=replace(saved.bisect, findings=findings)))
    assert all(expected in text for expected in texts)


def test_the_chart_has_the_commits_in_the_order_of_the_history(folder):
    def chart(saved):
        sections = [one for one in render.document(saved).blocks if isinstance(one, Section)]
        (section,) = [one for one in sections if one.title == "net/-/eager: time"]
        (plot,) = section.blocks[0].plots
        return section.caption, plot, [label.split()[0] for _, label in plot.x.ticks]

    _, plot, names = chart(saved := read_saved(folder, print))
    assert names == sorted(names, key=lambda name: int(name[1:]))
    assert (names[round(plot.spans[0].start + 0.5)], round(plot.levels[1][0], 3)) == ("c20", 1.049)
    faint = [point for trace in plot.traces for point in trace.points if point.is_faint]
    assert [names[round(point.x)] for point in faint] == ["c15"]
    caption, _, names = chart(replace(saved, bisect=replace(saved.bisect, versions={})))
    assert (names[:3], "Oldest first" in caption) == (["c0", "c31", "c15"], False)
