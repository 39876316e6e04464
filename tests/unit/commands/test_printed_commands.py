"""Runs the commands that benchcell tells its user to copy."""

import json
import re
import shlex

import pytest

SETTINGS = ["--shape", "n=2", "--budget", "1s"]
MANIFEST = "my bench's.json"


@pytest.fixture
def project(scripted):
    scripted.write_manifest("ab", fusers=["eager", "jit"])
    (scripted.path / "bench.json").rename(scripted.path / MANIFEST)
    return scripted


def run_printed(project, text, name):
    """Runs the first command of this name in a text, exactly as it is."""
    (command, *_) = re.findall(rf"benchcell ({name} [^`\n]*)", text)
    return project.call_without_out(*shlex.split(command))


def latest(project, name):
    return (project.path / "bench-results/latest" / name).read_text()


@pytest.mark.parametrize("where", ["run", "report"])
def test_rerun_measures_the_failed_cell_with_the_same_settings(project, where):
    project.behaviour = {"b/n=2/jit": "crash"}
    failed = project.call("run", MANIFEST, *SETTINGS, "--shard", "1/1", "-x", "^a")
    text = (
        failed.stdout if where == "run" else project.call_without_out("report", failed.out).stdout
    )
    assert run_printed(project, text, "run").code == 1
    again = [json.loads(line) for line in latest(project, "results.jsonl").splitlines()]
    assert [one["fingerprint"] for one in again] == [one["fingerprint"] for one in failed.records]


def test_the_hint_of_a_run_profiles_the_fuser_that_loses(project):
    project.behaviour = {"b/n=2/jit": 3}
    explained = run_printed(project, project.call("run", MANIFEST, *SETTINGS).stderr, "run")
    assert (explained.code, project.measured) == (0, ["b/n=2/eager", "b/n=2/jit"])
    assert "1 cause explains" in explained.stdout and "to see why" not in explained.stderr


@pytest.mark.parametrize("where", ["stderr", "summary.md"])
def test_the_hint_of_a_comparison_profiles_the_slower_cell(project, where):
    base, _ = project.commit(), project.commit(b=3)
    result = project.call("compare", MANIFEST, "--base", base, *SETTINGS, "-x", "jit")
    text = result.stderr if where == "stderr" else (result.out / where).read_text()
    explained = run_printed(project, text, "compare")
    assert (explained.code, project.measured) == (1, ["b/n=2/eager"])
    assert "1 cause explains" in explained.stdout


def test_an_interrupted_bisect_resumes_and_then_profiles_its_culprit(project):
    pythons = [project.write_interpreter(f"env {n}", b=ms) for n, ms in enumerate((1, 3, 3))]
    words = ["bisect", MANIFEST, "--pythons", *pythons, *SETTINGS, "-k", "b/.*eager"]
    project.behaviour = {"b/n=2/eager": "ctrl-c"}
    stopped = project.call_without_out(*words)
    project.behaviour = {}
    found = run_printed(project, stopped.stderr, "bisect")
    explained = run_printed(project, found.stderr, "bisect")
    assert (stopped.code, found.code, explained.code) == (130, 0, 0)
    assert list(json.loads(latest(project, "bisect.json"))["causes"]) == pythons[1:2]


def test_the_command_of_a_history_finds_the_commit_of_a_step(project):
    commits = [project.commit(b=ms) for ms in (1, 1, 1, 2, 2, 2)]
    for night, (base, head) in enumerate([(0, 1), (1, 4), (4, 5)]):
        sides = ["--base", commits[base], "--head", commits[head]]
        flags = [*SETTINGS, "--fusers", "eager", "--strict", "--shard", "1/1"]
        project.call("compare", MANIFEST, *sides, *flags, out=f"nights/{night}")
    history = project.call_without_out("report", project.path.parent / "nights").stdout
    assert run_printed(project, history, "bisect").code == 0
    assert json.loads(latest(project, "bisect.json"))["culprits"] == commits[3:4]
