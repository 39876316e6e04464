"""The second promise: every folder that a release saved still opens, with all of its values.

tests/fixtures/README.md says how the folders were made.
"""

import csv
import dataclasses
import io
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from project import FIXTURES, read_lines

import benchcell

RELEASED = json.loads(Path(__file__).with_name("released-interface.json").read_text())
RUNS = ["format-1", "format-1-run", "format-1-shard-1", "format-1-shard-2"]
COMPARISONS = ["format-1-comparison", "format-1-diff"]


def saved_lines(name):
    """Returns the records of a saved run, or the lines of a saved comparison."""
    file = "comparison.jsonl" if name in COMPARISONS else "results.jsonl"
    lines = read_lines(FIXTURES / name / file)
    assert lines
    return lines


def outcome(line):
    return line.get("verdict") or line["status"]


def assert_holds(actual, saved, path="line"):
    """Checks that `actual` has every value in `saved`. It may have gained keys at any depth."""
    if isinstance(saved, dict):
        for key, value in saved.items():
            assert key in actual, f"{path}.{key} is gone"
            assert_holds(actual[key], value, f"{path}.{key}")
    elif isinstance(saved, list):
        assert len(actual) == len(saved), path
        for index, value in enumerate(saved):
            assert_holds(actual[index], value, f"{path}[{index}]")
    else:
        assert actual == saved, path


@pytest.fixture
def report(project):
    def report(name, report_format):
        result = project.call("report", FIXTURES / name, "--format", report_format)
        assert (result.code, result.stderr) == (0, "")
        return result.stdout

    return report


@pytest.mark.parametrize("name", RUNS)
def test_load_returns_every_value(name):
    records = [dataclasses.asdict(record) for record in benchcell.load(FIXTURES / name)]
    assert_holds(records, saved_lines(name))


@pytest.mark.parametrize("name", RUNS + COMPARISONS)
class TestEveryReportFormat:
    def test_json_has_every_value(self, report, name):
        assert_holds(json.loads(report(name, "json")), saved_lines(name))

    def test_csv_has_a_row_for_each_cell(self, report, name):
        rows = list(csv.DictReader(io.StringIO(report(name, "csv"))))
        number = "time_ratio" if name in COMPARISONS else "time_s"
        expected = [
            (line["id"], outcome(line), str(line[number] or "")) for line in saved_lines(name)
        ]
        assert [(row["id"], outcome(row), row[number]) for row in rows] == expected

    def test_junit_has_a_case_for_each_cell(self, report, name):
        cases = ElementTree.fromstring(report(name, "junit")).iter("testcase")
        assert [case.get("name") for case in cases] == [line["id"] for line in saved_lines(name)]

    def test_github_benchmark_has_the_time_of_each_ok_cell(self, report, name):
        records = [line.get("head", line) for line in saved_lines(name)]
        expected = {r["id"]: r["time_s"] * 1e6 for r in records if r and r["status"] == "ok"}
        entries = json.loads(report(name, "github-benchmark"))
        assert {entry["name"]: entry["value"] for entry in entries} == pytest.approx(expected)

    def test_markdown_has_a_row_for_each_cell(self, report, name):
        rows = [line for line in report(name, "markdown").splitlines() if line.startswith("|")]
        for line in saved_lines(name):
            assert any(outcome(line) in row for row in rows)
        assert len(rows) == 2 + len(saved_lines(name))

    def test_the_table_counts_every_cell_and_names_each_outcome(self, report, name):
        table, lines = report(name, "table"), saved_lines(name)
        assert f"{len(lines)} cells" in table
        assert [line["id"] for line in lines if outcome(line) not in table] == []

    def test_html_holds_every_cell(self, report, name):
        page = report(name, "html")
        assert [line["id"] for line in saved_lines(name) if line["id"] not in page] == []


def test_the_cells_of_a_saved_run_are_grouped_by_all_of_their_axes(report):
    table = report("format-1-run", "table")
    assert "n=64 threads=all" in table
    assert "mode=backward dtype=bfloat16 dynamic=batch" in table


def test_a_saved_comparison_keeps_its_operators_and_a_saved_diff_stays_advice(report):
    comparison, diff = report("format-1-comparison", "table"), report("format-1-diff", "table")
    assert "aten::lgamma" in comparison
    assert ("advice" in comparison, "advice" in diff) == (False, True)


def test_diff_gives_the_verdicts_that_the_release_gave(project):
    """The saved diff holds the records of both its runs. One of them is a "not found" error."""
    lines = saved_lines("format-1-diff")
    project.write("later/results.jsonl", "".join(json.dumps(line["head"]) + "\n" for line in lines))
    result = project.call("diff", FIXTURES / "format-1-run", "later", "--out", "out")
    assert {line["verdict"] for line in lines} == {"added", "removed", "broken", "same", "skipped"}
    assert (result.code, len(result.comparisons)) == (1, len(lines))
    for line in lines:
        del line["reason"]  # its wording may change
        assert_holds(result.comparisons[line["id"]], line)


def test_saved_shards_merge_with_every_value_and_log(project):
    shards = ["format-1-shard-1", "format-1-shard-2"]
    result = project.call("merge", *(FIXTURES / name for name in shards), "--out", "out")
    assert (result.code, len(result.records)) == (0, 8)
    for name in shards:
        for line in saved_lines(name):
            assert_holds(result[line["id"]], line)
            if line["log"]:
                assert result.log(line["id"]) == (FIXTURES / name / line["log"]).read_text()


def test_a_missing_saved_shard_is_still_noticed(project):
    result = project.call("merge", FIXTURES / "format-1-shard-1", "--out", "out")
    assert (result.code, "2/2" in result.stderr) == (1, True)


@pytest.fixture
def resume(scripted):
    """Resumes a copy of a saved folder in the repository that it came from, on the fake runner."""
    scripted.git("init", "-q", "-b", "main")
    history = (FIXTURES / "format-1-history.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=history, check=True)
    scripted.git("reset", "-q", "--hard", "main")

    def resume(name, *words):
        shutil.copytree(FIXTURES / name, scripted.out)
        return scripted.call(*words, "--resume")

    return resume


@pytest.mark.parametrize(
    ("name", "command"),
    [("format-1-run", "run"), ("format-1-shard-1", "run"), ("format-1-comparison", "compare")],
)
def test_saved_results_are_measured_again_and_none_is_lost(resume, name, command):
    result = resume(name, command)
    assert_holds(read_lines(result.out / "dropped.jsonl"), saved_lines(name))
    measured = result.records or result.comparisons.values()
    assert [line["id"] for line in measured] == [line["id"] for line in saved_lines(name)]
    assert "benchcell 0.1.0" in result.stderr


def test_a_saved_bisect_still_gives_its_answer(report):
    saved = json.loads((FIXTURES / "format-1-bisect/bisect.json").read_text())
    assert saved["culprits"][0] in report("format-1-bisect", "table")


def test_a_saved_bisect_starts_again_and_no_step_is_lost(scripted, resume):
    saved = json.loads((FIXTURES / "format-1-bisect/bisect.json").read_text())
    (culprit,) = saved["culprits"]
    later = [culprit, *scripted.git("rev-list", f"{culprit}..bad").split()]
    scripted.behaviour = {
        "projection/-/eager": lambda member: 5 if Path(member.side.tree.root).name in later else 1
    }
    result = resume("format-1-bisect", "bisect", "bisect.yaml", "--good", "good", "--bad", "bad")
    assert (result.code, "(saved)" in result.stderr) == (0, False)
    assert read_lines(result.out / "dropped.jsonl") == [saved]
    written = json.loads((result.out / "bisect.json").read_text())
    assert written["culprits"] == [culprit]
    finding = written["findings"][0]
    parts = {"top": written, "finding": finding, "effect": finding["effects"][0]}
    parts |= {"step": written["steps"][0], "reading": finding["effects"][0]["reading"]}
    for part, fields in RELEASED["bisect_fields"].items():
        assert set(fields) <= set(parts[part])
