"""`report` on a folder of nights, in each format."""

import csv
import io
import json
import shlex

import junitparser
import pytest
from markdown_it import MarkdownIt
from saved_nights import commit, night, run, save
from saved_runs import HOSTILE, record


@pytest.fixture(scope="module")
def report(shared_project):
    """`a` steps on the third night. The fourth is lost, and the last never reached `b`."""
    nights = [night(day, {"a": 1 if day < 2 else 1.1, "b": 1}) for day in (0, 1, 2, 4)]
    save(shared_project.path, [*nights, night(5, {"a": 1.1}, planned=["b/-/eager"])])
    (shared_project.path / "nights/03/logs").mkdir(parents=True)
    (shared_project.path / "nights/latest").symlink_to("05")

    def report(name):
        result = shared_project.call("report", "nights", "--format", name)
        assert result.code == 0, result.stderr
        return result

    return report


def test_the_table_leads_with_the_step_and_its_bisect(report, shared_project):
    text = report("table").stdout
    headline, steps, gaps, *_ = text.split("\n\n")
    assert headline.startswith("1 step (1 worse) in 5 nights of 2 cells; 1 cell without a time")
    _, *lines, command = steps.splitlines()
    line = " ".join(" ".join(lines).split())
    assert line.startswith("worse: a/-/eager: time +10.0% (+9.")
    assert line.endswith(f"on 2026-03-03, {commit(1)[:10]} -> {commit(2)[:10]}")
    shared_project.assert_arguments_parse(*shlex.split(command)[1:])
    assert all(words in gaps for words in ("nights/03 holds no", "b/-/eager"))
    assert ("▁▁███" in text, "▁▁▁▁?" in text, "latest" in text) == (True, True, False)


def test_markdown_keeps_the_command_as_code(report):
    html = MarkdownIt().enable("table").render(report("markdown").stdout)
    assert html.index("<code>benchcell bisect bench.yaml --good") < html.index("Gaps")


def test_csv_and_json_put_the_step_on_its_line_and_the_gaps_on_stderr(report):
    as_json, as_csv = report("json"), report("csv")
    ((line, change),) = [(x, c) for x in json.loads(as_json.stdout) for c in x["changes"]]
    assert (line["run"], line["chained_time_ratio"]) == ("nights/02", pytest.approx(1.1))
    assert (change["kind"], change["good"], change["bad"]) == ("step", commit(1), commit(2))
    (row,) = [row for row in csv.DictReader(io.StringIO(as_csv.stdout)) if row["changes"]]
    assert (row["commit"], row["change_commands"]) == (commit(2), change["command"])
    assert all("nights/03 holds no results" in result.stderr for result in (as_json, as_csv))


def test_junit_fails_on_the_step_and_has_an_error_for_a_lost_night(report):
    history, *_ = junitparser.JUnitXml.fromstring(report("junit").stdout.encode())
    assert (history.name, history.failures, history.errors) == ("history", 1, 2)


def test_github_benchmark_never_takes_a_missing_cell_from_an_older_night(report):
    assert [entry["name"] for entry in json.loads(report("github-benchmark").stdout)] == [
        "a/-/eager"
    ]


def test_runs_in_folders_that_are_all_called_out_are_named_by_date_and_commit(project):
    runs = [run(day, [record("eager", name=HOSTILE, time_s=1)], f"ci/{day}/out") for day in (0, 1)]
    save(project.path, runs)
    table = project.call("report", "ci").stdout
    assert (f"2026-03-02  {commit(1)[:10]}" in table, "\x1b" in table) == (True, False)
    assert "<img" not in project.call("report", "ci", "--format", "markdown").stdout
    text = project.call("report", "ci/0/out", "ci/1/out", "--format", "csv").stdout
    rows = [(row["started"][:10], row["commit"]) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("2026-03-01", commit(0)), ("2026-03-02", commit(1))]


def test_a_folder_with_no_results_below_it_is_refused(project):
    (project.path / "nights/01").mkdir(parents=True)
    result = project.call("report", "nights")
    assert (result.code, "nights holds no results.jsonl" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("name", "damage", "gap", "nights"),
    [
        ("comparison.jsonl", lambda data: b"#" + data, "comparison.jsonl:1: it is not JSON", 4),
        ("comparison.jsonl", lambda data: b"\xff\xfe\x00", "nights/01 is damaged", 4),
        ("run.json", None, "nights/01 has no readable run.json", 3),
    ],
)
def test_a_damaged_night_is_a_gap_and_the_rest_is_reported(project, name, damage, gap, nights):
    save(project.path, [night(day, {"a": 1, "b": 1.2 if day else 1}) for day in range(4)])
    file = project.path / "nights/01" / name
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    result = project.call("report", "nights")
    assert (result.code, gap in " ".join(result.stdout.split())) == (0, True)
    assert f"1 step (1 worse) in {nights} nights" in result.stdout
    assert gap in project.call("report", "nights", "--format", "csv").stderr
