"""--profile in compare, bisect and run, and the command that is suggested without it."""

import json
import shlex

import pytest
from fake_runner import Script, crash
from scripted_project import OWN_CODE

from benchcell.analysis.causes.ranking import Explanation
from benchcell.measure.profiling import explaining
from benchcell_child.contract.outcomes import Phase

CELL = "a/-/eager"


def follow_the_hint(project, result):
    (line,) = [line for line in result.stderr.splitlines() if "to see why" in line]
    words = shlex.split(line.rpartition(": ")[2])
    return project.call_without_out(*words[words.index("benchcell") + 1 :])


@pytest.fixture
def slowed(scripted):
    scripted.write_manifest("ab")
    scripted.commit(a=1)
    scripted.commit(a=1.5)
    return scripted


def test_compare_gives_causes_only_for_the_slower_cell_in_every_report(slowed):
    result = slowed.call("compare", "bench.json", "--base", "HEAD~1", "--profile")
    slower, same = result.comparisons[CELL], result.comparisons["b/-/eager"]
    (cause,) = slower["causes"]
    assert (cause["kind"], cause["location"]) == ("python", "model.py:1")
    assert cause["delta_interval"] == pytest.approx([0.0005, 0.0005])
    assert (slower["explained_share"], same["explained_share"]) == (pytest.approx(1), None)
    assert (same["causes"], "to see why" in result.stderr) == ([], False)
    assert "1 cause explains all of the gap of 500 us" in result.stdout
    assert "1. model.py:1: Python +500 us (+500 us to +500 us), 100%" in result.stdout
    assert "Python +500 us" in (result.out / "summary.md").read_text()
    assert slowed.call_without_out("report", result.out).stdout == result.stdout


def test_without_the_flag_compare_names_a_command_that_explains_the_slower_cell(slowed):
    result = slowed.call("compare", "bench.json", "--base", "HEAD~1")
    assert f"--profile --cell {CELL}" in (result.out / "summary.md").read_text()
    assert "1 cause explains" in follow_the_hint(slowed, result).stdout
    assert slowed.measured == [CELL]


def test_a_child_that_fails_while_it_is_profiled_changes_no_verdict(slowed):
    def behaviour(member):
        call_s = 0.002 if member.side.tree.root == str(slowed.path) else 0.001
        return Script(call_s=call_s, report=OWN_CODE, fault_in_profile=crash(Phase.MEASURE))

    slowed.behaviour[CELL] = behaviour
    result = slowed.call("compare", "bench.json", "--base", "HEAD~1", "--profile")
    line = result.comparisons[CELL]
    assert (line["verdict"], line["explained_share"], result.code) == ("slower", None, 1)
    assert slowed.host.notices == [f"could not find out why {CELL} is slower: scripted"]


@pytest.mark.parametrize(("goal", "ms", "delta_s"), [("slower", 2, 1e-3), ("faster", 0.5, -5e-4)])
def test_a_bisect_profiles_its_culprit_without_repeating_a_step(scripted, goal, ms, delta_s):
    scripted.write_manifest("a")
    good, culprit, bad = scripted.commit(a=1), scripted.commit(a=ms), scripted.commit(a=ms)
    result = scripted.call("bisect", "bench.json", "--good", good, "--bad", bad, "--for", goal)
    before = json.loads((result.out / "bisect.json").read_text())
    assert "1 cause explains all" in follow_the_hint(scripted, result).stdout
    after = json.loads((result.out / "bisect.json").read_text())
    assert (before["causes"], after["steps"]) == ({}, before["steps"])
    assert [cause["delta_s"] for cause in after["causes"][culprit]] == [pytest.approx(delta_s)]


def test_run_explains_only_a_fuser_that_loses(scripted):
    scripted.write_manifest("a", fusers=["eager", "jit", "te"])
    scripted.behaviour = {"a/-/jit": 2, "a/-/te": 0.5}
    assert (
        "Why a/-/jit loses to eager"
        in follow_the_hint(scripted, scripted.call("run", "bench.json", out="plain")).stdout
    )
    result = scripted.call("run", "bench.json", "--profile")
    assert [len(result[f"a/-/{fuser}"]["causes"]) for fuser in ("eager", "jit", "te")] == [0, 1, 0]


def test_a_profile_that_runs_out_of_budget_says_that_its_list_may_be_incomplete(
    slowed, monkeypatch
):
    monkeypatch.setattr(explaining, "explain", lambda *_: Explanation((), is_settled=False))
    slowed.call("compare", "bench.json", "--base", "HEAD~1", "--profile", "--budget", "1")
    assert slowed.host.notices == [
        f"the causes of {CELL} may be incomplete, because its budget ran out after 4 profiles of "
        "each side; raise --budget"
    ]


@pytest.mark.parametrize(("mean_over_median", "gap"), [(1, "200 us"), (1.5, "800 us")])
def test_the_mean_is_explained_if_it_grew_much_more_than_the_median(slowed, mean_over_median, gap):
    def behaviour(member):
        if member.side.tree.root != str(slowed.path):
            return Script(call_s=0.001, report=OWN_CODE)
        return Script(call_s=0.0012, mean_over_median=mean_over_median, report=OWN_CODE)

    slowed.behaviour[CELL] = behaviour
    result = slowed.call("compare", "bench.json", "--base", "HEAD~1", "--profile")
    assert f"of the gap of {gap}" in result.stdout
