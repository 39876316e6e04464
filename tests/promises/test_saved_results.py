"""The second promise: every folder that a release saved still opens, with all of its values.

tests/fixtures/README.md says how the folders were made.
"""

import csv
import dataclasses
import html
import io
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from project import FIXTURES, read_lines

import benchcell
from benchcell.analysis.history.nights import nights_of
from benchcell.results.saved import read_saved

RUNS = ["format-1", "format-1-run", "format-1-shard-1", "format-1-shard-2"]
RUNS += ["release-2-run", "release-2-shard-1", "release-2-shard-2", "release-2-fastest"]
COMPARISONS = ["format-1-comparison", "format-1-diff", "release-2-comparison", "release-2-diff"]
each_release = pytest.mark.parametrize("release", ["format-1", "release-2"])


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


@pytest.mark.parametrize("name", COMPARISONS)
def test_load_comparison_returns_every_value(name):
    lines = [dataclasses.asdict(line) for line in benchcell.load_comparison(FIXTURES / name)]
    assert_holds(lines, saved_lines(name))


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

    def test_html_holds_every_cell(self, report, name):
        page = report(name, "html")
        assert [line["id"] for line in saved_lines(name) if line["id"] not in page] == []


@pytest.mark.parametrize("name", [name for name in RUNS + COMPARISONS if "fastest" not in name])
class TestTheTables:
    def test_markdown_has_a_row_for_each_cell(self, report, name):
        rows = [line for line in report(name, "markdown").splitlines() if line.startswith("|")]
        for line in saved_lines(name):
            assert any(outcome(line) in row for row in rows)
        assert len(rows) == 2 + len(saved_lines(name))

    def test_the_table_counts_every_cell_and_names_each_outcome(self, report, name):
        table, lines = report(name, "table"), saved_lines(name)
        assert f"{len(lines)} cell" in table
        assert [line["id"] for line in lines if outcome(line) not in table] == []


@pytest.mark.parametrize("report_format", ["table", "markdown"])
def test_a_saved_search_names_its_winner_and_a_saved_profile_its_cause(report, report_format):
    (answer,) = json.loads((FIXTURES / "release-2-fastest/fastest.json").read_text())
    assert f"{answer['fuser']} is fastest" in report("release-2-fastest", report_format)
    (line,) = saved_lines("release-2-comparison")
    assert line["causes"][0]["name"] in html.unescape(report("release-2-comparison", report_format))


@pytest.mark.parametrize("kind", ["run", "comparison"])
def test_saved_folders_are_nights_of_a_history(kind):
    names = [f"format-1-{kind}", f"release-2-{kind}"]
    nights = nights_of([read_saved(FIXTURES / name, pytest.fail) for name in names])
    for night, name in zip(nights, names, strict=True):
        assert (
            night.head.commit
            == json.loads((FIXTURES / name / "run.json").read_text())["git_commit"]
        )
        assert kind == "run" or night.base.commit not in (None, night.head.commit)
        assert len(night.comparisons or night.records) == len(saved_lines(name))
        assert not night.missing


def test_the_cells_of_a_saved_run_are_grouped_by_all_of_their_axes(report):
    table = report("format-1-run", "table")
    assert "n=64 threads=all" in table
    assert "mode=backward dtype=bfloat16 dynamic=batch" in table


def test_a_saved_comparison_keeps_its_operators_and_a_saved_diff_stays_advice(report):
    comparison, diff = report("format-1-comparison", "table"), report("format-1-diff", "table")
    assert "aten::lgamma" in comparison
    assert ("advice" in comparison, "advice" in diff) == (False, True)


@each_release
def test_diff_gives_the_verdicts_that_the_release_gave(project, release):
    """The saved diff holds the records of both its runs."""
    lines = saved_lines(f"{release}-diff")
    heads = [json.dumps(line["head"]) + "\n" for line in lines if line["head"]]
    project.write("later/results.jsonl", "".join(heads))
    result = project.call("diff", FIXTURES / f"{release}-run", "later", "--out", "out")
    assert (result.code, len(result.comparisons)) == (1, len(lines))
    for line in lines:
        del line["reason"]  # its wording may change
        assert_holds(result.comparisons[line["id"]], line)


@each_release
def test_saved_shards_merge_with_every_value_and_log(project, release):
    shards = [f"{release}-shard-1", f"{release}-shard-2"]
    result = project.call("merge", *(FIXTURES / name for name in shards), "--out", "out")
    assert (result.code, len(result.records)) == (0, sum(map(len, map(saved_lines, shards))))
    for name in shards:
        for line in saved_lines(name):
            assert_holds(result[line["id"]], line)
            if line["log"]:
                assert result.log(line["id"]) == (FIXTURES / name / line["log"]).read_text()


def test_a_missing_saved_shard_is_still_noticed(project):
    result = project.call("merge", FIXTURES / "format-1-shard-1", "--out", "out")
    assert (result.code, "2/2" in result.stderr) == (1, True)


@pytest.fixture
def resume(scripted, release):
    """Resumes a copy of a saved folder in the repository that it came from, on the fake runner."""
    scripted.git("init", "-q", "-b", "main")
    history = (FIXTURES / f"{release}-history.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=history, check=True)
    scripted.git("reset", "-q", "--hard", "main")

    def resume(name, *words):
        shutil.copytree(FIXTURES / name, scripted.out)
        return scripted.call(*words, "--resume")

    return resume


@each_release
@pytest.mark.parametrize(
    ("kind", "command"), [("run", "run"), ("shard-1", "run"), ("comparison", "compare")]
)
def test_saved_results_are_measured_again_and_none_is_lost(resume, release, kind, command):
    name = f"{release}-{kind}"
    result = resume(name, command)
    assert_holds(read_lines(result.out / "dropped.jsonl"), saved_lines(name))
    measured = result.records or result.comparisons.values()
    assert [line["id"] for line in measured] == [line["id"] for line in saved_lines(name)]
    assert "benchcell 0.1.0" in result.stderr


@each_release
@pytest.mark.parametrize("report_format", ["table", "markdown", "html"])
def test_a_saved_bisect_still_gives_its_answer(report, release, report_format):
    saved = json.loads((FIXTURES / f"{release}-bisect/bisect.json").read_text())
    assert saved["culprits"][0][:7] in report(f"{release}-bisect", report_format)


@each_release
def test_a_saved_bisect_starts_again_and_no_step_is_lost(scripted, resume, release):
    saved = json.loads((FIXTURES / f"{release}-bisect/bisect.json").read_text())
    (culprit,) = saved["culprits"]
    later = [culprit, *scripted.git("rev-list", f"{culprit}..bad").split()]
    scripted.behaviour = {
        "projection/-/eager": lambda member: 5 if Path(member.side.tree.root).name in later else 1
    }
    target = saved["options"]["targets"][0]
    result = resume(f"{release}-bisect", "bisect", target, "--good", "good", "--bad", "bad")
    assert (result.code, "(saved)" in result.stderr) == (0, False)
    assert read_lines(result.out / "dropped.jsonl") == [saved]
    written = json.loads((result.out / "bisect.json").read_text())
    assert written["culprits"] == [culprit]
    assert {"format", "good", "bad", "for", "options", "finished"} <= written.keys()
    for old, new in zip(parts_of_bisect(saved), parts_of_bisect(written)):
        assert old.keys() <= new.keys()


def parts_of_bisect(data):
    finding = data["findings"][0]
    return data["steps"][0], finding, finding["effects"][0], finding["effects"][0]["reading"]
