"""diff judges statuses and graph breaks. Times from two separate runs are only advice."""

import json

import pytest
from project import FIXTURES, read_lines

SAVED = FIXTURES / "format-1"


@pytest.fixture
def records():
    """The saved run's records by fuser, for a test to change."""
    return {record["fuser"]: record for record in read_lines(SAVED / "results.jsonl")}


def diff(project, records, *flags):
    project.write("new/results.jsonl", "".join(json.dumps(r) + "\n" for r in records.values()))
    out = project.new_out()
    return project.call("diff", SAVED, "new", "--out", out, *flags, out=out)


def test_a_slower_time_on_another_machine_is_reported_but_passes(project, records):
    for record in records.values():
        record["machine"]["cpu"] = "Other CPU"
        if record["time_s"]:
            record["time_s"] *= 3
    result = diff(project, records)
    assert (result.code, result.comparisons["small/-/eager"]["verdict"]) == (0, "same")
    assert result.comparisons["small/-/eager"]["time_ratio"] == pytest.approx(3)
    assert "Other CPU" in result.stdout
    assert "advice" in result.stdout


def test_a_cell_that_fails_in_both_runs_fails_only_under_strict(project, records):
    assert (diff(project, records).code, diff(project, records, "--strict").code) == (0, 1)


def test_a_new_graph_break_is_broken(project, records):
    records["aot_eager"]["evidence"]["graph_breaks"] = 1
    result = diff(project, records)
    assert (result.code, result.comparisons["small/-/aot_eager"]["verdict"]) == (1, "broken")


def test_a_cell_that_now_falls_back_fails(project, records):
    records["jit"]["status"] = "fallback"
    assert diff(project, records).code == 1
