"""bisect and bisect-step, in real repositories."""

import json
import shlex
import signal
import subprocess
import sys

import pytest
from project import BENCHCELL, wait_until
from repository import LIBRARY, MANIFEST, MODEL

CRASHES = "import ctypes; ctypes.string_at(0)"


def history(repo, *steps):
    """The benchmark is committed only after the range."""
    commits = [repo.commit(step) for step in steps]
    repo.add_benchmark()
    repo.commit()
    return commits


def saved(result):
    return json.loads((result.out / "bisect.json").read_text())


def test_the_culprit_is_found_past_commits_that_cannot_run(repo):
    commits = history(repo, 0.2, 0.2, "syntax error", CRASHES, 0.2, 0.4, 0.4, 0.4)
    before = repo.snapshot()
    result = repo.benchcell("bisect", "--good", commits[0], "--bad", commits[-1])
    assert (result.code, saved(result)["culprits"]) == (0, [commits[5]])
    assert saved(result)["steps"][-1]["base"] == commits[4]
    assert "% of the whole gap" in result.stdout
    assert repo.snapshot() == before
    repo.assert_nothing_left()


def test_ends_that_do_not_differ_give_no_culprit(repo):
    commits = history(repo, 0.2, 0.4, 0.2)
    result = repo.benchcell("bisect", "--good", commits[0], "--bad", commits[-1])
    assert (result.code, saved(result)["culprits"]) == (3, [])


def test_a_commit_that_does_not_build_can_hide_the_answer(repo):
    commits = history(repo, 0.2, 0.2, "unbuildable", 0.4, 0.4)
    flags = ["--build", "! grep -q unbuildable src/mylib/__init__.py"]
    result = repo.benchcell("bisect", "--good", commits[0], "--bad", commits[-1], *flags)
    assert (result.code, saved(result)["culprits"]) == (3, [])
    assert sorted(saved(result)["findings"][0]["suspects"]) == sorted(commits[2:4])
    assert all(commit[:7] in result.stdout for commit in commits[2:4])


def test_a_break_is_found_on_a_merged_branch(repo):
    good = repo.commit(0.2)
    repo.git("checkout", "-q", "-b", "side")
    _, culprit, _ = repo.commit(a="1"), repo.commit(CRASHES), repo.commit(a="2")
    repo.git("checkout", "-q", "main")
    repo.commit(b="1"), repo.commit(b="2")
    repo.git("merge", "-q", "--no-edit", "side")
    repo.add_benchmark()
    result = repo.benchcell("bisect", "--good", good, "--bad", "main", "--for", "broken")
    assert (result.code, saved(result)["culprits"]) == (0, [culprit])


def test_a_break_that_is_older_than_the_good_end_blames_no_commit(repo):
    repo.commit(CRASHES)
    repo.git("branch", "old")
    good = repo.commit(0.2)
    repo.git("checkout", "-q", "old")
    repo.commit(a="1"), repo.commit(a="2")
    repo.add_benchmark()
    result = repo.benchcell("bisect", "--good", good, "--bad", "old", "--for", "broken")
    assert (result.code, saved(result)["culprits"]) == (3, [])


@pytest.mark.slow
def test_culprits_on_parallel_branches_are_both_found_though_a_benchmark_is_newer(repo):
    library = LIBRARY.format(ms="1 * 2 ** len(__import__('glob').glob('slow-*'))")
    repo.write("bench/nets.py", MODEL)
    good = repo.commit(library)
    first = repo.commit(**{"slow-a": ""})
    repo.git("checkout", "-q", "-b", "side", good)
    second = repo.commit(**{"slow-b": ""})
    repo.git("merge", "-q", "--no-edit", "main")
    repo.add_benchmark(benchmarks=[{"model": f"bench/nets.py:{name}"} for name in ("net", "new")])
    repo.commit(**{"bench/nets.py": MODEL + "new = net\n"})
    result = repo.benchcell("bisect", "--good", good, "--bad", "side")
    assert sorted(saved(result)["culprits"]) == sorted([first, second])


def test_an_interrupted_bisect_resumes_without_repeating_a_step(repo, tmp_path):
    commits = history(repo, 0.2, 0.2, 0.2, 0.4, 0.4, 0.4, 0.4)
    record = tmp_path / "out/bisect.json"
    flags = ["--good", commits[0], "--bad", commits[-1], "--out", record.parent]
    driver = repo.start("bisect", "bench.json", *flags)
    wait_until(lambda: record.exists() and len(json.loads(record.read_text())["steps"]) >= 2)
    driver.send_signal(signal.SIGINT)
    command = driver.communicate(timeout=30)[1].partition("to go on: ")[2].splitlines()[0]
    steps = json.loads(record.read_text())["steps"]
    assert repo.call(*shlex.split(command)[3:], "--for", "broken").code == 2
    result = repo.call(*shlex.split(command)[3:], out=record.parent)
    assert (saved(result)["steps"][: len(steps)], saved(result)["culprits"]) == (
        steps,
        [commits[3]],
    )
    assert result.stderr.count("(saved)") == len(steps)


def test_interpreters_are_bisected_and_compared_without_git(project):
    pythons = []
    for i, ms in enumerate([0.2, 0.2, 0.4, 0.4]):
        pythons.append(
            project.write(f"env{i}/python", f'#!/bin/sh\nMS={ms} exec {sys.executable} "$@"')
        )
        pythons[-1].chmod(0o755)
    library = LIBRARY.format(ms="float(__import__('os').environ['MS'])")
    project.write("nets.py", f"{library}\nimport torch\nnet = lambda: (work, torch.ones(1))")
    project.write("bench.json", {**MANIFEST, "benchmarks": {"model": "nets.py:net"}})
    result = project.call("bisect", "bench.json", "--out", "out", "--pythons", *pythons)
    assert (result.code, saved(result)["culprits"]) == (0, [str(pythons[2])])
    flags = ["--base-python", pythons[3], "--head-python", pythons[0], "--out", "two"]
    assert (
        project.call("compare", "bench.json", *flags, out="two").comparisons["net/-/eager"][
            "verdict"
        ]
        == "faster"
    )


def test_git_bisect_run_works_with_a_benchmark_committed_after_the_range(repo):
    commits = history(repo, 0.2, 0.2, 0.2, "import os; os._exit(1)", 0.2, 0.4, 0.4)
    repo.git("bisect", "start", commits[-1], commits[0])
    command = [
        "git",
        "bisect",
        "run",
        *BENCHCELL,
        "bisect-step",
        "bench.json",
        "--good",
        commits[0],
    ]
    done = subprocess.run(command, cwd=repo.path, env=repo.env, capture_output=True, text=True)
    assert repo.git("rev-parse", "refs/bisect/bad") == commits[5], done.stdout + done.stderr
    assert f"git bisect skip {commits[3]}" in repo.git("bisect", "log")
    assert repo.git("status", "--porcelain", "--ignored") == ""


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["bisect-step", "bench.json"], 128),
        (["bisect-stpe", "bench.json", "--good", "good"], 128),
        (["bisect-step", "none.json", "--good", "good"], 128),
        (["bisect-step", "bench.json", "--good", "nowhere"], 128),
        (["bisect-step", "bench.json", "--good", "good", "--build", "false"], 128),
        (["bisect-step", "bench.json", "--good", "good", "--build", "test ! -e bench.json"], 125),
        (["bisect-step", "bench.json", "--good", "good", "--for", "broken"], 1),
        (["bisect-step", "bench.json", "--good", "main", "--for", "broken"], 128),
    ],
)
def test_git_never_reads_our_own_trouble_as_good_or_bad(repo, words, code):
    repo.git("tag", "good", history(repo, 0.2, CRASHES)[0])
    assert repo.call(*words).code == code
