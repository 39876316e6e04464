"""`report` on a bisect's folder."""

import csv
import dataclasses
import io
import json
import shutil
from pathlib import Path

import pytest
from saved_bisects import save_bisect

from benchcell.cli.dispatch import run_command
from benchcell.reports import bisect_steps
from benchcell.results.bisects import read_bisect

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
    assert "100% of the whole gap" in text
    assert "2. candidate: c15 against c0\n       net/-/eager: inconclusive, +0.0% (-20.0%" in text
    assert "3. candidate, again: c15 against c0\n       net/-/eager: good" in text
    assert "--build failed" in text


def test_markdown_shows_a_subject_as_text(report, folder):
    _, text = report(folder, "--format", "markdown")
    assert ("**Culprit:** c20" in text, "<b>" in text) == (True, False)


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


def test_the_chart_has_the_commits_in_the_order_of_the_history(folder):
    record, _ = read_bisect(folder)
    (chart,) = bisect_steps.charts(record)
    assert chart.versions == sorted(chart.versions, key=lambda name: int(name[1:]))
    assert (chart.culprits, round(chart.cutoff, 3)) == (["c20"], 1.049)
    assert [point.version for point in chart.points if point.is_superseded] == ["c15"]
    (old,) = bisect_steps.charts(dataclasses.replace(record, versions={}))
    assert (old.versions[:3], "in the order tried" in old.note) == (["c0", "c31", "c15"], True)
