"""`run` and `run --resume`, through the real code and the fake runner."""

import dataclasses
import shlex

import pytest
from fake_runner import Script
from project import read_lines

from benchcell.results.saved import read_saved
from benchcell_child.contract.messages import Finished
from benchcell_child.contract.paths import file_digest

ALL = ["a/-/eager", "a/-/jit", "b/-/eager", "b/-/jit", "c/-/eager", "c/-/jit"]


@pytest.fixture
def run(scripted):
    scripted.write_manifest("abc", fusers=["eager", "jit"])
    return lambda *flags: scripted.call("run", "bench.json", *flags)


def ids(result):
    return [record["id"] for record in result.records]


def test_cells_are_measured_and_saved_in_the_plans_order(scripted, run):
    scripted.behaviour = {"b/-/eager": 4, "b/-/jit": 2}
    result = run()
    assert (result.code, ids(result), scripted.measured) == (0, ALL, ALL)
    jit = result["b/-/jit"]
    assert (jit["time_s"], jit["baseline"], len(jit["processes"])) == (0.002, "b/-/eager", 5)
    assert jit["speedup"] == pytest.approx(2)
    assert "2.00x" in result.stdout
    assert "[4/6] b/-/jit: ok 2.00 ms" in result.stderr


def test_quick_times_one_replicate_and_gives_no_interval(run):
    jit = run("--quick")["a/-/jit"]
    assert (len(jit["processes"]), jit["speedup_interval"]) == (1, None)


@pytest.mark.parametrize(
    ("outcome", "code", "strict_code"),
    [
        ("crash", 1, 1),
        ("fallback", 0, 1),
        ("skipped by the machine", 0, 1),
        ("skipped by the model", 0, 0),
    ],
)
def test_the_exit_code_follows_the_worst_cell(scripted, run, outcome, code, strict_code):
    scripted.behaviour = {"a/-/jit": outcome}
    result = run("--quick")
    assert (result.code, ids(result)) == (code, ALL)
    assert scripted.call("run", "bench.json", "--quick", "--strict", out="2").code == strict_code


def test_a_run_that_times_nothing_exits_3_and_no_skip_reports_the_stale_skip(scripted):
    scripted.write_manifest("a", skip={"reason": "later"})
    skipped = scripted.call("run", "bench.json")
    assert (skipped.code, skipped.records[0]["skipped_by"], scripted.measured) == (3, "rule", [])
    lifted = scripted.call("run", "bench.json", "--no-skip", out="lifted")
    assert lifted.code == 0
    assert "stale skip: a/-/eager is ok (later)" in lifted.stderr


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["-k", "^b"], ["b/-/eager", "b/-/jit"]),
        (["-x", "jit", "-x", "^a"], ["b/-/eager", "c/-/eager"]),
        (["--cell", "c/-/jit"], ["c/-/eager", "c/-/jit"]),
    ],
)
def test_filters_choose_cells_and_keep_their_baselines(scripted, run, flags, expected):
    assert (ids(run("--quick", *flags)), scripted.measured) == (expected, expected)


def test_the_saved_rerun_command_repeats_a_cell_with_the_same_settings(scripted, run):
    first = run("--quick", "--shape", "n=2", "--budget", "1s", "--launch", "spawn", "-k", "^[ab]")
    program, *words = shlex.split(read_saved(first.out, print).rerun("b/n=2/jit"))
    again = scripted.call(*words, out="again")
    assert (program, ids(again)) == ("benchcell", ["b/n=2/eager", "b/n=2/jit"])
    assert again["b/n=2/jit"]["fingerprint"] == first["b/n=2/jit"]["fingerprint"]
    assert "spawn" in words


def test_resume_keeps_every_finished_group_unchanged(scripted, run):
    before = run().records
    result = run("--resume")
    assert (result.code, result.records, scripted.measured) == (0, before, [])
    assert "keeping 6 cells" in result.stderr


def test_resume_runs_a_failed_cells_whole_group_and_restores_the_order(scripted, run):
    scripted.behaviour = {"a/-/jit": "crash"}
    run()
    scripted.behaviour = {}
    result = run("--resume")
    assert (result.code, ids(result), scripted.measured) == (0, ALL, ALL[:2])
    assert "running 2 cells because a cell of their group had failed" in result.stderr


@pytest.mark.parametrize(
    ("flags", "measured"),
    [(["--precision", "1%"], ALL), (["--quick"], ALL), (["--timeout", "1m"], [])],
)
def test_resume_runs_again_only_if_a_setting_can_change_the_result(scripted, run, flags, measured):
    run()
    result = run("--resume", *flags)
    assert (ids(result), scripted.measured) == (ALL, measured)
    assert ("the settings changed" in result.stderr) == bool(measured)


def test_resume_runs_the_group_that_imported_a_changed_file(scripted, run):
    helper = str(scripted.write("helper.py", "x = 1"))
    report = Finished(sources={helper: file_digest(helper)})
    scripted.behaviour = {"b/-/jit": Script(report=report)}
    run()
    scripted.write("helper.py", "x = 22")
    result = run("--resume")
    assert scripted.measured == ["b/-/eager", "b/-/jit"]
    assert "the model's source or data changed" in result.stderr


def test_resume_runs_everything_after_torch_changes(scripted, run):
    run()
    scripted.build = dataclasses.replace(scripted.host.build, torch="2.14.0")
    result = run("--resume")
    assert scripted.measured == ALL
    assert {record["machine"]["torch"] for record in result.records} == {"2.14.0"}


def test_resume_keeps_filtered_cells_and_moves_unplanned_ones_aside(scripted, run):
    run()
    scripted.write_manifest("ab", fusers=["eager", "jit"])
    result = run("--resume", "-k", "^a")
    assert (ids(result), scripted.measured) == (ALL[:4], [])
    assert [line["id"] for line in read_lines(result.out / "dropped.jsonl")] == ALL[4:]


def test_resume_runs_an_outdated_group_whole_despite_a_filter(scripted, run):
    run()
    result = run("--resume", "--precision", "1%", "--cell", "a/-/eager")
    assert (ids(result), scripted.measured) == (ALL, ALL[:2])


def test_resume_says_when_kept_cells_have_no_profile_or_code(run):
    run()
    stderr = run("--resume", "--profile", "--dump-code").stderr
    assert "6 of them have nothing under profiles/" in stderr
    assert "under code/" not in stderr  # no scripted cell compiles anything


def test_ctrl_c_prints_the_table_so_far_and_a_command_that_resumes(scripted, run):
    scripted.behaviour = {"b/-/jit": "ctrl-c"}
    stopped = run()
    assert (stopped.code, ids(stopped)) == (130, ALL[:2])
    assert "4 of 6 cells have no result. The others: 2 ok" in stopped.stdout
    scripted.behaviour = {}
    result = scripted.resume_as_told(stopped)
    assert (result.code, ids(result), scripted.measured) == (0, ALL, ALL[2:])


def test_a_folder_that_holds_results_is_refused_without_resume(run):
    before = run().records
    result = run()
    assert (result.code, result.records) == (2, before)
    assert "already holds results.jsonl" in result.stderr
