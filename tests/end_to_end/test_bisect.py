"""bisect and bisect-step, in real repositories."""

import json
import signal
import subprocess

import pytest
from project import BENCHCELL, suggested_command, wait_until
from repository import FAST, FAST_MS, LIBRARY, MANIFEST, MODEL, SLOW, SLOW_MS

CRASHES = "import ctypes; ctypes.string_at(0)"


def history(repo, *steps):
    """Commits each version of the library, and only then the benchmark that uses it."""
    commits = [repo.commit(step) for step in steps]
    repo.add_benchmark()
    repo.commit()
    return commits


def saved(result):
    return json.loads((result.out / "bisect.json").read_text())


def test_the_culprit_is_found_past_commits_that_cannot_run(repo):
    commits = history(repo, FAST, FAST, "syntax error", CRASHES, FAST, SLOW, SLOW, SLOW)
    before = repo.snapshot()
    result = repo.benchcell("bisect", "--good", commits[0], "--bad", commits[-1], standalone=True)
    assert (result.code, saved(result)["culprits"]) == (0, [commits[5]])
    assert saved(result)["steps"][-1]["base"] == commits[4]
    assert commits[5][:7] in result.stdout
    assert repo.snapshot() == before
    repo.assert_nothing_left()


@pytest.mark.slow
def test_ends_that_do_not_differ_give_no_culprit(repo):
    commits = history(repo, FAST, SLOW, FAST)
    result = repo.benchcell("bisect", "--good", commits[0], "--bad", commits[-1])
    assert (result.code, saved(result)["culprits"]) == (3, [])


@pytest.mark.slow
def test_a_commit_that_does_not_build_can_hide_the_answer(repo):
    commits = history(repo, FAST, FAST, "unbuildable", SLOW, SLOW)
    flags = ["--build", "! grep -q unbuildable src/mylib/__init__.py"]
    result = repo.benchcell("bisect", "--good", commits[0], "--bad", commits[-1], *flags)
    assert (result.code, saved(result)["culprits"]) == (3, [])
    assert sorted(saved(result)["findings"][0]["suspects"]) == sorted(commits[2:4])
    assert all(commit[:7] in result.stdout for commit in commits[2:4])


def test_a_break_is_found_on_a_merged_branch(repo):
    good = repo.commit(FAST)
    repo.git("checkout", "-q", "-b", "side")
    repo.commit(a="1")
    culprit = repo.commit(CRASHES)
    repo.commit(a="2")
    repo.git("checkout", "-q", "main")
    repo.commit(b="1")
    repo.commit(b="2")
    repo.git("merge", "-q", "--no-edit", "side")
    repo.add_benchmark()
    result = repo.benchcell("bisect", "--good", good, "--bad", "main", "--for", "broken")
    assert (result.code, saved(result)["culprits"]) == (0, [culprit])


def test_a_break_that_is_older_than_the_good_end_blames_no_commit(repo):
    repo.commit(CRASHES)
    repo.git("branch", "old")
    good = repo.commit(FAST)
    repo.git("checkout", "-q", "old")
    repo.commit(a="1")
    repo.commit(a="2")
    repo.add_benchmark()
    result = repo.benchcell("bisect", "--good", good, "--bad", "old", "--for", "broken")
    assert (result.code, saved(result)["culprits"]) == (3, [])


@pytest.mark.slow
def test_culprits_on_parallel_branches_are_both_found_though_a_benchmark_is_newer(repo):
    # Each file called slow-* makes the library 20 times slower.
    slow_files = "import glob\nCOUNT = len(glob.glob('slow-*'))"
    library = slow_files + LIBRARY.format(ms=f"{FAST_MS} * 20**COUNT")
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


@pytest.mark.slow
def test_an_interrupted_bisect_resumes_without_repeating_a_step(repo, tmp_path):
    gate, reached, out = tmp_path / "gate", tmp_path / "reached", tmp_path / "out"
    waits = f"""
import os, time
open("{reached}", "w").close()
while os.path.exists("{gate}"):
    time.sleep(0.02)
{FAST}"""
    commits = history(repo, FAST, waits, CRASHES, CRASHES)
    gate.touch()
    flags = ["--good", commits[0], "--bad", commits[-1], "--out", out, "--for", "broken"]
    driver = repo.start("bisect", "bench.json", *flags)
    wait_until(reached.exists)
    driver.send_signal(signal.SIGINT)
    stopped = repo.finish(driver, out)
    gate.unlink()
    steps, command = saved(stopped)["steps"], suggested_command(stopped.stderr, "--resume")
    assert steps
    assert repo.call(*command, "--for", "slower").code == 2
    resumed = repo.call(*command, out=out)
    assert saved(resumed)["steps"][: len(steps)] == steps
    assert saved(resumed)["culprits"] == [commits[2]]
    assert resumed.stderr.count("(saved)") == len(steps)


@pytest.mark.slow
def test_interpreters_are_bisected_and_compared_without_git(project):
    times = [FAST_MS, SLOW_MS, SLOW_MS]
    pythons = [project.write_interpreter(f"env{i}/python", MS=ms) for i, ms in enumerate(times)]
    library = "import os, torch\nMS = float(os.environ['MS'])" + LIBRARY.format(ms="MS")
    project.write("nets.py", f"{library}\nnet = lambda: (work, torch.ones(1))")
    project.write("bench.json", {**MANIFEST, "benchmarks": {"model": "nets.py:net"}})
    result = project.call("bisect", "bench.json", "--out", "out", "--pythons", *pythons)
    assert (result.code, saved(result)["culprits"]) == (0, [str(pythons[1])])
    flags = ["--base-python", pythons[2], "--head-python", pythons[0], "--out", "compared"]
    compared = project.call("compare", "bench.json", *flags, out="compared")
    assert compared.comparisons["net/-/eager"]["verdict"] == "faster"


@pytest.mark.slow
def test_git_bisect_run_works_with_a_benchmark_committed_after_the_range(repo):
    commits = history(repo, FAST, FAST, FAST, "import os; os._exit(1)", FAST, SLOW, SLOW)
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
def test_git_never_reads_a_failure_of_benchcell_itself_as_good_or_bad(repo, words, code):
    repo.git("tag", "good", history(repo, FAST, CRASHES)[0])
    assert repo.call(*words).code == code
