"""`compare --time-limit`, through the fake runner."""

import pytest
from fake_runner import Script
from scripted_project import OWN_CODE

COMPARE = ["compare", "bench.json", "--base", "base", "--time-limit"]


@pytest.fixture
def project(scripted):
    """`a` is slower, `b` is the same, and `c` needs many replicates to show that it is the same."""
    scripted.write_manifest("abc")
    scripted.git("tag", "base", scripted.commit())
    scripted.commit(a=2)
    noisy = Script(call_s=lambda child, turn: 0.001 * (0.95, 1.05)[child % 2], report=OWN_CODE)
    scripted.behaviour["c/-/eager"] = lambda m: (
        noisy if m.side.tree.root == str(scripted.path) else 1
    )
    return scripted


def outcomes(result):
    lines = result.comparisons.values()
    return [(line["verdict"], len(line["head"]["processes"])) for line in lines]


def test_the_rest_of_the_time_goes_to_the_undecided_cell(project):
    result = project.call(*COMPARE, "10m")
    a, b, (verdict, replicates) = outcomes(result)
    assert (a, b, verdict) == (("slower", 5), ("same", 5), "same") and replicates > 5
    assert "on 1 undecided cell" in result.stderr and result.code == 1


@pytest.mark.parametrize("limit_s", [8, 20, 60])
def test_a_cell_that_stays_undecided_does_not_overrun_the_limit(project, limit_s):
    project.behaviour["c/-/eager"] = lambda m: (
        "noisy" if m.side.tree.root == str(project.path) else 1
    )
    result = project.call(*COMPARE, f"{limit_s}s")
    assert outcomes(result)[2][0] == "inconclusive"
    assert limit_s / 2 < project.host.clock_s <= limit_s


def test_every_cell_gets_a_first_look_however_short_the_limit(project):
    result = project.call(*COMPARE, "0.1s")
    assert outcomes(result) == [("slower", 5), ("same", 3), ("inconclusive", 3)]
    assert "over --time-limit" in result.stderr


def test_a_cell_that_looks_slower_is_not_passed_for_lack_of_time(project):
    slower = Script(call_s=lambda child, turn: 0.0015 * (0.92, 1.08)[child % 2], report=OWN_CODE)
    is_head = lambda member: member.side.tree.root == str(project.path)  # noqa: E731
    project.behaviour["c/-/eager"] = lambda member: slower if is_head(member) else 1
    assert outcomes(project.call(*COMPARE, "0.1s"))[2][0] == "slower"


def test_the_verdicts_are_kept_by_resume(project):
    first = project.call(*COMPARE, "10m").comparisons
    assert project.call(*COMPARE[:-1], "--resume").comparisons == first and not project.measured


def test_progress_counts_cells_and_not_sides(project):
    assert "[3/3] c/-/eager" in project.call(*COMPARE[:-1]).stderr
