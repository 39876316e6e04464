"""`compare`, through the real code and the fake runner."""

import json
import shlex

import pytest
from fake_runner import Script

from benchcell.results.saved import read_saved
from benchcell_child.contract.messages import Finished, Provenance


def compare_interpreters(scripted, base, head, *flags, out=None):
    """Compares two interpreters, which needs no repository. Cell `b` is `same` by default."""
    scripted.write_manifest("ab")
    sides = ["--base-python", scripted.write_interpreter("old", **base)]
    sides += ["--head-python", scripted.write_interpreter("new", **head)]
    return scripted.call("compare", "bench.json", *sides, *flags, out=out)


def verdicts(result):
    return {cell_id: line["verdict"] for cell_id, line in result.comparisons.items()}


@pytest.mark.parametrize(
    ("base", "head", "verdict", "code", "strict_code"),
    [
        (1, 1.02, "same", 0, 0),
        (1, 1.1, "slower", 1, 1),
        (1.1, 1, "faster", 0, 0),
        (1, "noisy", "inconclusive", 0, 3),
        (1, "crash", "broken", 1, 1),
        (1, "fallback", "broken", 1, 1),
        ("crash", 1, "fixed", 0, 0),
        ("crash", "crash", "failing", 0, 1),
        ("not found", 1, "added", 0, 0),
        (1, "not found", "removed", 1, 1),
        ("skipped by the model", "skipped by the model", "skipped", 0, 0),
    ],
)
def test_each_change_gets_its_verdict_and_exit_code(
    scripted, base, head, verdict, code, strict_code
):
    sides = [{"a": base}, {"a": head}, "--budget", "0"]
    result = compare_interpreters(scripted, *sides)
    assert (verdicts(result), result.code) == ({"a/-/eager": verdict, "b/-/eager": "same"}, code)
    assert compare_interpreters(scripted, *sides, "--strict", out="strict").code == strict_code


def test_a_comparison_in_which_nothing_is_timed_exits_3(scripted):
    assert compare_interpreters(scripted, {"a": "crash"}, {"a": "crash"}, "-k", "^a").code == 3


def test_the_threshold_decides_and_the_rerun_command_keeps_it(scripted):
    result = compare_interpreters(scripted, {}, {"a": 1.1}, "--threshold", "20%")
    info = json.loads((result.out / "run.json").read_text())
    assert (result.code, info["thresholds"]) == (0, {"a/-/eager": 0.2, "b/-/eager": 0.2})
    again = scripted.call(
        *shlex.split(read_saved(result.out, print).rerun("a/-/eager"))[1:], out="again"
    )
    assert verdicts(again) == {"a/-/eager": "same"}
    assert again.comparisons["a/-/eager"]["time_ratio"] == pytest.approx(1.1)


def test_the_summary_is_saved_and_appended_to_githubs(scripted, monkeypatch):
    page = scripted.write("page.md", "earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(page))
    summary = (compare_interpreters(scripted, {}, {"a": 2}).out / "summary.md").read_text()
    assert "slower" in summary
    assert page.read_text() == "earlier\n" + summary


def test_ctrl_c_prints_and_keeps_the_verdicts_so_far(scripted):
    result = compare_interpreters(scripted, {}, {"a": 2, "b": "ctrl-c"})
    assert (result.code, verdicts(result)) == (130, {"a/-/eager": "slower"})
    assert "slower" in result.stdout


def test_the_head_is_the_working_tree_unless_a_revision_is_named(scripted):
    scripted.write_manifest("a")
    base = scripted.commit(a=1)
    scripted.commit(a=2)
    scripted.write("behaviour.json", {"a": 3})
    for flags, ratio in (([], 3), (["--head", "main"], 2)):
        result = scripted.call("compare", "bench.json", "--base", base, *flags, out=f"x{ratio}")
        assert result.comparisons["a/-/eager"]["time_ratio"] == pytest.approx(ratio)


def test_a_benchmark_that_one_side_cannot_read_is_added_with_the_reason(scripted):
    scripted.write_manifest("a")
    scripted.write("shapes.csv", "unknown_key\n1\n")
    base = scripted.commit()
    scripted.write("shapes.csv", "n\n1\n")
    benchmarks = [{"model": "nets.py:a"}, {"model": "nets.py:b", "shapes": "shapes.csv"}]
    scripted.write_manifest("", benchmarks=benchmarks)
    result = scripted.call("compare", "bench.json", "--base", base)
    assert verdicts(result) == {"a/-/eager": "same", "b/n=1/eager": "added"}
    assert "unknown_key" in result.comparisons["b/n=1/eager"]["reason"]


def test_a_same_that_ran_no_code_from_the_trees_says_so(scripted):
    scripted.write_manifest("ab")
    scripted.behaviour = {"a/-/eager": Script(report=Finished(provenance=Provenance()))}
    result = scripted.call("compare", "bench.json", "--base", scripted.commit())
    reasons = [line["reason"] for line in result.comparisons.values()]
    assert reasons == ["neither side imported any code from its own tree", None]


@pytest.mark.parametrize(
    ("provenance", "message"),
    [
        (Provenance(foreign=("/other/lib.py",)), "/other/lib.py, which belongs to another tree"),
        (Provenance(installed={"lib": "/site/lib"}), "from one installed copy, /site/lib"),
    ],
)
def test_sides_that_share_project_code_get_no_verdict(scripted, provenance, message):
    scripted.write_manifest("a")
    scripted.behaviour = {"a/-/eager": Script(report=Finished(provenance=provenance))}
    result = scripted.call("compare", "bench.json", "--base", scripted.commit())
    assert (result.code, result.comparisons) == (2, {})
    assert message in result.stderr


def test_a_commit_is_built_once_in_a_work_dir_until_the_build_command_changes(scripted, tmp_path):
    scripted.write_manifest("a")
    flags = ["--base", scripted.commit(), "--work-dir", tmp_path / "builds"]
    built = []
    for number, build in enumerate(["true", "true", "true again"]):
        result = scripted.call("compare", "bench.json", *flags, "--build", build, out=f"{number}")
        built.append(f"building {flags[1][:10]}" in result.stderr)
    assert built == [True, False, True]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "the two sides are the same"),
        (["--base", "nowhere"], "--base: this repository has no commit 'nowhere'"),
        (["--base", "main", "--build", "echo oops; exit 7"], "with code 7\n  oops"),
        (["--base", "main", "--python", "{tree}/python"], "there is no interpreter"),
    ],
)
def test_sides_that_cannot_be_compared_exit_2(scripted, flags, message):
    scripted.write_manifest("a")
    scripted.commit()
    result = scripted.call("compare", "bench.json", *flags)
    assert result.code == 2
    assert message in result.stderr
