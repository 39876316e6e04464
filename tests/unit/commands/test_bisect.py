"""`bisect` and `bisect-step`, through the real code, real git and the fake runner."""

import json

import pytest

from benchcell_child.contract.messages import Build

FAILS_TO_BUILD = ["--build", "! grep -q unbuildable behaviour.json"]


def commits_of(scripted, *behaviours):
    """Makes a commit for each behaviour of cell `a`. The manifest is in none of them."""
    commits = [scripted.commit(a=behaviour) for behaviour in behaviours]
    scripted.write_manifest("a")
    return commits


def bisect(scripted, commits, *flags):
    return scripted.call("bisect", "bench.json", "--good", commits[0], "--bad", commits[-1], *flags)


def journal(result):
    return json.loads((result.out / "bisect.json").read_text())


def test_the_culprit_is_found_and_confirmed_against_its_parent(scripted):
    commits = commits_of(scripted, 1, 1, 1, 1.2, 1.2)
    result = bisect(scripted, commits)
    assert (result.code, journal(result)["culprits"]) == (0, [commits[3]])
    steps = [
        (step["purpose"], commits.index(step["base"]), commits.index(step["head"]))
        for step in journal(result)["steps"]
    ]
    assert steps == [("ends", 0, 4), ("candidate", 0, 2), ("candidate", 0, 3), ("confirm", 2, 3)]
    assert "+20.0%" in result.stdout
    assert "100% of the whole gap" in result.stdout


def test_ends_that_do_not_differ_give_no_culprit(scripted):
    result = bisect(scripted, commits_of(scripted, 1, 2, 1))
    assert (result.code, journal(result)["culprits"], len(journal(result)["steps"])) == (3, [], 1)


def test_for_faster_finds_the_speed_up_and_not_a_slow_down(scripted):
    commits = commits_of(scripted, 2, 2, 2.4, 1, 1)
    result = bisect(scripted, commits, "--for", "faster")
    assert (result.code, journal(result)["culprits"]) == (0, [commits[3]])
    assert "-58.3%" in result.stdout


def test_commits_that_crash_or_do_not_build_are_passed_over(scripted):
    commits = commits_of(scripted, 1, 1, "unbuildable", "crash", 1, 2, 2)
    result = bisect(scripted, commits, *FAILS_TO_BUILD)
    assert (result.code, journal(result)["culprits"]) == (0, [commits[5]])


def test_an_untestable_commit_next_to_the_change_leaves_two_suspects(scripted):
    commits = commits_of(scripted, 1, "unbuildable", 2, 2)
    result = bisect(scripted, commits, *FAILS_TO_BUILD)
    assert (result.code, journal(result)["culprits"]) == (3, [])
    assert sorted(journal(result)["findings"][0]["suspects"]) == sorted(commits[1:3])
    assert "passed over: --build failed" in result.stderr


def test_an_end_that_does_not_build_is_an_error(scripted):
    result = bisect(scripted, commits_of(scripted, "unbuildable", 2), *FAILS_TO_BUILD)
    assert (result.code, journal(result)["steps"]) == (2, [])


def test_two_culprits_for_one_cell_share_the_gap(scripted):
    commits = commits_of(scripted, 1, 2, 2, 4, 4)
    findings = journal(bisect(scripted, commits))["findings"]
    shares = {finding["suspects"][0]: finding["effects"][0]["share"] for finding in findings}
    assert shares == pytest.approx({commits[1]: 0.5, commits[3]: 0.5})


def test_a_break_is_found_with_one_replicate_a_step(scripted):
    commits = commits_of(scripted, 1, 5, "crash", "crash")
    result = bisect(scripted, commits, "--for", "broken")
    assert (result.code, journal(result)["culprits"]) == (0, [commits[2]])
    assert sum(scripted.host.children_of.values()) == 2 * len(journal(result)["steps"])


def test_interpreters_are_bisected_without_git_and_each_cell_gets_its_culprit(scripted):
    scripted.write_manifest("abc")
    behaviours = [{}, {"b": 2}, {"b": 2}, {"a": 3, "b": 2}, {"a": 3, "b": 2}]
    pythons = [scripted.write_interpreter(f"env{i}", **cells) for i, cells in enumerate(behaviours)]
    result = scripted.call("bisect", "bench.json", "--pythons", *pythons)
    blamed = {
        finding["suspects"][0]: [effect["cell"] for effect in finding["effects"]]
        for finding in journal(result)["findings"]
    }
    assert (result.code, blamed) == (0, {pythons[3]: ["a/-/eager"], pythons[1]: ["b/-/eager"]})


@pytest.fixture
def stopped(scripted):
    """A bisect of five interpreters that was interrupted in its third step, at the culprit."""
    scripted.write_manifest("a")
    times = [1, 1, 1, "ctrl-c", 2]
    pythons = [scripted.write_interpreter(f"env{i}", a=time) for i, time in enumerate(times)]
    result = scripted.call("bisect", "bench.json", "--shape", "n=1", "--pythons", *pythons)
    scripted.write_interpreter("env3", a=2)
    return result


def test_an_interrupted_bisect_resumes_without_repeating_a_step(scripted, stopped):
    before = journal(stopped)
    assert (stopped.code, before["finished"], len(before["steps"])) == (130, False, 2)
    result = scripted.resume_as_told(stopped)
    after = journal(result)
    assert (result.code, after["culprits"]) == (0, [str(scripted.path / "env3/python")])
    assert (after["steps"][:2], len(after["steps"])) == (before["steps"], 4)
    assert sum(scripted.host.children_of.values()) == 2 * (3 + 5)  # sides, and replicates


@pytest.mark.parametrize(("name", "what"), [("bench.json", "manifest"), ("nets.py", "model file")])
def test_a_bisect_does_not_resume_after_its_benchmark_changed(scripted, stopped, name, what):
    before = journal(stopped)
    scripted.write(name, (scripted.path / name).read_text() + "\n")
    result = scripted.resume_as_told(stopped)
    assert (result.code, journal(result)) == (2, before)
    assert f"another {what!r}" in result.stderr


def test_a_bisect_does_not_resume_with_another_torch(scripted, stopped):
    before = journal(stopped)
    scripted.build = Build("steady", "3.11.0", "2.14.0")
    result = scripted.resume_as_told(stopped)
    assert (result.code, journal(result), scripted.measured) == (2, before, [])
    assert "ran with torch 2.13.0" in result.stderr
    assert "now run with torch 2.14.0" in result.stderr


def test_a_bisect_of_commits_notices_another_build_of_the_same_torch(scripted):
    commits = commits_of(scripted, 1, 2)
    bisect(scripted, commits)
    assert bisect(scripted, commits, "--resume").code == 0
    scripted.build = Build("steady", "3.11.0", "2.13.0", torch_built=1)
    assert bisect(scripted, commits, "--resume").code == 2


def test_a_setting_that_was_not_given_before_is_a_change(scripted):
    commits = commits_of(scripted, 1, 2)
    bisect(scripted, commits)
    result = bisect(scripted, commits, "--resume", "--threshold", "50%")
    assert (result.code, "another 'options'" in result.stderr) == (2, True)


def test_a_damaged_journal_is_refused(scripted, stopped):
    (stopped.out / "bisect.json").write_text(json.dumps({**journal(stopped), "steps": [1]}))
    result = scripted.resume_as_told(stopped)
    assert result.code == 2
    assert "is not a bisect's record" in result.stderr


@pytest.mark.parametrize(
    ("good", "current", "flags", "code"),
    [
        (1, 1, [], 0),
        (1, 2, [], 1),
        (1, "noisy", ["--budget", "0"], 125),
        (1, "crash", [], 125),
        (1, "unbuildable", FAILS_TO_BUILD, 125),
        (2, 1, ["--for", "faster"], 1),
        (1, 2, ["--for", "faster"], 0),
        (1, "noisy", ["--for", "faster", "--budget", "0"], 125),
        (1, 2, ["--for", "broken"], 0),
        (1, "crash", ["--for", "broken"], 1),
        ("crash", 1, [], 128),
        ("unbuildable", 1, FAILS_TO_BUILD, 128),
        (1, 1, ["--misspelt"], 128),
    ],
)
def test_bisect_step_tells_git_good_bad_skip_or_abort(scripted, good, current, flags, code):
    commits = commits_of(scripted, good, current)
    assert scripted.call("bisect-step", "bench.json", "--good", commits[0], *flags).code == code


def test_bisect_step_for_broken_does_not_speak_of_an_interval(scripted):
    good, _ = commits_of(scripted, 1, 1)
    result = scripted.call("bisect-step", "bench.json", "--good", good, "--for", "broken")
    assert "it works on both sides" in result.stdout
    assert "only --for broken counts here.\nThis commit: good" in result.stdout
    assert "the interval crosses" not in result.stdout


def test_bisect_step_takes_the_manifest_and_head_from_where_git_bisect_started(scripted):
    commits = commits_of(scripted, 1, 2, 2)
    start = scripted.commit(a=2)
    scripted.git("bisect", "start", "--no-checkout", start, commits[0])
    scripted.git("checkout", "-q", commits[1])
    result = scripted.call("bisect-step", "bench.json", "--good", "HEAD~3")
    assert result.code == 1
    assert [folder.name for folder in result.out.iterdir()] == [commits[1][:12]]
