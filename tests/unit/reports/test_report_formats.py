"""Each format, read by its real reader."""

import io
import json

import junitparser
import pandas
import pytest
from markdown_it import MarkdownIt
from project import ROOT
from saved_runs import HOSTILE, save_run


@pytest.fixture(scope="module")
def report(shared_project):
    save_run(shared_project.path / "run", 2)
    save_run(shared_project.path / "later", 3, seed=1, cpu="Other CPU")
    shared_project.call("diff", "later", "run", "--out", "compared")

    def report(name, *folders):
        result = shared_project.call("report", *(folders or ["run"]), "--format", name)
        assert result.code == 0, result.stderr
        return result.stdout

    return report


def test_csv_has_every_cell_and_no_formula(report):
    frame = pandas.read_csv(io.StringIO(report("csv")))
    assert (len(frame), list(frame["shape.batch"].unique())) == (10, [1, 2])
    assert frame["reason"][3].startswith("'=cmd")
    assert frame["time_s"].isna().sum() == 3
    assert len(pandas.read_csv(io.StringIO(report("csv", "compared")))) == 15


def test_json_keeps_the_text_exactly(report):
    lines = json.loads(report("json", "run", "compared"))
    assert (len(lines), lines[3]["reason"], lines[-1]["verdict"]) == (25, HOSTILE, "removed")


def test_junit_counts_failures_and_skips(report):
    run, compared = junitparser.JUnitXml.fromstring(report("junit", "run", "compared").encode())
    assert (run.tests, run.errors, run.failures, run.skipped) == (10, 1, 0, 2)
    assert "</script><img" in list(run)[3].result[0].text
    assert (compared.tests, compared.failures) == (15, 5)


@pytest.mark.parametrize(("folder", "rows"), [("run", 10), ("compared", 15)])
def test_markdown_has_every_cell_and_no_live_markup(report, folder, rows):
    html = MarkdownIt().enable("table").render(report("markdown", folder))
    assert html.count("<tr>") == rows + 1
    assert "&lt;img src=x" in html
    assert not any(markup in html for markup in ("<img", "<a ", "<strong>b", "\x1b"))


def test_github_benchmark_has_the_ok_cells_in_its_shape(report, project):
    entries = json.loads(report("github-benchmark"))
    kinds = {"name": str, "unit": str, "value": float, "range": str, "extra": str}
    assert [{key: type(value) for key, value in one.items()} for one in entries] == [kinds] * 7
    assert (entries[0]["value"], entries[0]["unit"]) == (pytest.approx(200), "us")
    project.write("empty/results.jsonl", "")
    assert project.call("report", "empty", "--format", "github-benchmark").code == 2


def test_a_history_covers_common_cells_and_names_unlike_machines(report):
    text = report("table", "later", "run")
    rows = [
        line.split() for line in text.partition("speed-up of inductor (2 cells)\n")[2].splitlines()
    ]
    assert [row[0] for row in rows[:2]] == ["2026-01-01", "2026-01-02"]
    assert "unlike machines" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("name", ["table", "markdown", "csv", "json", "junit", "html"])
def test_a_saved_format_1_run_is_reported_whole(report, name):
    text = report(name, ROOT / "tests/fixtures/format-1")
    assert all(word in text for word in ("fallback", "skipped", "wrong", "crashed"))


def test_a_log_outside_the_folder_is_not_copied_into_a_report(project):
    results = save_run(project.path / "run", 1) / "results.jsonl"
    project.write("secret.txt", "hunter2")
    results.write_text(results.read_text().replace("logs/failed.log", "../secret.txt"))
    assert "hunter2" not in project.call("report", "run", "--format", "junit").stdout
