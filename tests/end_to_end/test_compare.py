"""compare, in real repositories."""

import shlex
import signal
import subprocess

import pytest
from project import wait_until
from repository import FAST, FAST_MS, MANIFEST, MODEL, SLOW, SLOW_MS, Repository

CELL = "net/-/eager"


def verdicts(result):
    return {name.split("/")[0]: line["verdict"] for name, line in result.comparisons.items()}


def test_a_readme_commit_is_same_and_the_repository_is_untouched(repo):
    repo.add_benchmark()
    base = repo.commit(FAST)
    repo.commit(README="words")
    before = repo.snapshot()
    result = repo.benchcell("compare", "--base", "HEAD~1", standalone=True)
    line = result.comparisons[CELL]
    assert (line["verdict"], result.code) == ("same", 0)
    assert f"/{base}/src/mylib" in line["base"]["evidence"]["modules"]["mylib"]
    assert line["head"]["evidence"]["modules"]["mylib"] == f"{repo.path}/src/mylib/__init__.py"
    assert repo.snapshot() == before
    repo.assert_nothing_left()


NETS = f"""
import time, unittest, torch

def taking(ms):
    def forward(x):
        end = time.perf_counter() + ms / 1000
        while time.perf_counter() < end:
            pass
        return x
    return forward, torch.ones(1)

def steady(): return taking({FAST_MS})
def failing(): raise ValueError
def declined(): raise unittest.SkipTest("not here")
"""
BASE_NETS = f"""{NETS}
def slows_down(): return taking({FAST_MS})
def speeds_up(): return taking({SLOW_MS})
def breaks(): return steady()
def recovers(): raise ValueError
def old(): return steady()
"""
HEAD_NETS = f"""{NETS}
def slows_down(): return taking({SLOW_MS})
def speeds_up(): return taking({FAST_MS})
def breaks(): raise ValueError
def recovers(): return steady()
def new(): return steady()
"""


@pytest.mark.slow
def test_each_kind_of_change_gets_its_verdict(repo, tmp_path, monkeypatch):
    expected = {
        "steady": "same",
        "failing": "failing",
        "declined": "skipped",
        "slows_down": "slower",
        "speeds_up": "faster",
        "breaks": "broken",
        "recovers": "fixed",
        "old": "removed",
        "new": "added",
    }
    benchmarks = [{"model": f"nets.py:{name}"} for name in expected]
    benchmarks.append({"model": "py:nets:new", "name": "imported"})
    repo.write("bench.json", {**MANIFEST, "benchmarks": benchmarks})
    repo.commit(**{"nets.py": BASE_NETS})
    repo.write("nets.py", HEAD_NETS)
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    result = repo.benchcell("compare", "--base", "HEAD")
    assert (verdicts(result), result.code) == ({**expected, "imported": "added"}, 1)
    assert "3 of 10 cells" in result.stdout
    text = summary.read_text()
    assert text.startswith("earlier\n### benchcell: 3 regressions")
    assert text.index("**broken**") < text.index("**slower**") < text.index("| same |")


@pytest.fixture
def regressed(repo):
    """A repository whose last commit is slower, and whose manifest does not name its library."""
    repo.add_benchmark(pythonpath=[])
    repo.commit(FAST)
    repo.commit(SLOW)
    return repo


def test_a_model_that_puts_the_working_tree_on_its_path_does_not_hide_a_regression(
    regressed, tmp_path
):
    """tests/unit/user_code covers the other ways in which a path can lead to the working tree."""
    source = regressed.path / "src"
    (tmp_path / "nets.py").write_text(f"import sys; sys.path.insert(0, '{source}')\n{MODEL}")
    regressed.write("bench.json", {**MANIFEST, "benchmarks": {"model": f"{tmp_path}/nets.py:net"}})
    result = regressed.benchcell("compare", "--base", "HEAD~1")
    assert (verdicts(result), result.code) == ({"net": "slower"}, 1)


def test_a_library_preloaded_from_pythonpath_does_not_hide_a_regression(regressed, launch):
    regressed.env["PYTHONPATH"] = str(regressed.path / "src")
    regressed.add_benchmark(pythonpath=[], preload="mylib", check=False)
    result = regressed.benchcell("compare", "--base", "HEAD~1", "--launch", launch, standalone=True)
    assert (verdicts(result), result.code) == ({"net": "slower"}, 1)


def test_one_installed_copy_for_both_sides_is_refused(regressed, tmp_path):
    site_packages = tmp_path / "site-packages"
    (site_packages / "mylib").mkdir(parents=True)
    (site_packages / "mylib/__init__.py").write_text(SLOW)
    (tmp_path / "nets.py").write_text(f"import sys; sys.path.append('{site_packages}')\n{MODEL}")
    regressed.write("bench.json", {**MANIFEST, "benchmarks": {"model": f"{tmp_path}/nets.py:net"}})
    result = regressed.benchcell("compare", "--base", "HEAD~1")
    assert (result.code, result.comparisons) == (2, {})
    assert f"{site_packages}/mylib" in result.stderr


def test_code_loaded_from_the_working_tree_by_its_path_is_refused(regressed, tmp_path):
    loader = f"""
import importlib.util, sys
spec = importlib.util.spec_from_file_location("mylib", "{regressed.path}/src/mylib/__init__.py")
sys.modules["mylib"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["mylib"])
"""
    (tmp_path / "nets.py").write_text(loader + MODEL)
    regressed.write("bench.json", {**MANIFEST, "benchmarks": {"model": f"{tmp_path}/nets.py:net"}})
    result = regressed.benchcell("compare", "--base", "HEAD~1")
    assert result.code == 2
    assert f"{regressed.path}/src/mylib/__init__.py" in result.stderr


def test_a_model_and_shapes_that_a_side_lacks_are_borrowed_but_their_imports_are_not(repo):
    base = repo.commit(FAST, library="mylib.py")
    head = repo.commit(SLOW, library="mylib.py")
    repo.write("nets.py", MODEL.replace("net()", "net(n)"))
    repo.write("shapes.csv", "n\n1\n")
    benchmark = {"model": "nets.py:net", "shapes": "shapes.csv"}
    repo.write("bench.json", {**MANIFEST, "benchmarks": benchmark})
    repo.write("mylib.py", "raise SystemExit")
    result = repo.benchcell("compare", "--base", base, "--head", head)
    assert verdicts(result) == {"net": "slower"}
    assert "nets.py" in result.stderr


@pytest.mark.slow
def test_a_commit_is_built_once_in_a_work_dir_with_its_submodule_and_interpreter(repo, tmp_path):
    (tmp_path / "library").mkdir()
    library = Repository(tmp_path / "library")
    library.commit(FAST, library="mylib.txt")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendor")
    repo.add_benchmark(pythonpath=".")
    base = repo.commit(**{".gitignore": "mylib.py\npython\n"})
    library.commit(SLOW, library="mylib.txt")
    repo.git("-C", "vendor", "pull", "-q")
    repo.commit()
    wrapper = library.write_interpreter("python")
    build = (
        f"cp vendor/mylib.txt mylib.py; cp {wrapper} python; git rev-parse HEAD >> {tmp_path}/built"
    )
    flags = ["--base", base, "--build", build, "--work-dir", tmp_path / "work"]
    for _ in range(2):
        result = repo.benchcell("compare", *flags, "--python", "{tree}/python")
        assert verdicts(result) == {"net": "slower"}
    assert (tmp_path / "built").read_text().split().count(base) == 1
    repo.git("checkout", "-q", base)  # as git bisect does, it leaves the submodule behind
    step = repo.call("bisect-step", "bench.json", "--good", *flags[1:])
    assert (step.code, "submodules" in step.stderr) == (0, True)


def test_profile_names_the_operator_behind_a_slow_down(repo):
    """The new operator takes hundreds of times as long as everything else in the call."""
    library = "import torch\nweight = torch.rand(300, 300)\nwork = lambda x: x + {}[0, 0]"
    repo.add_benchmark()
    repo.commit(library.format("weight"))
    repo.commit(library.format("weight.lgamma()"))
    result = repo.benchcell("compare", "--base", "HEAD~1", "--profile")
    cause = result.comparisons[CELL]["causes"][0]
    assert (cause["name"], cause["base_calls"], cause["head_calls"]) == ("aten::lgamma", 0, 1)
    assert "aten::lgamma" in result.stdout
    assert repo.call("report", result.out).stdout == result.stdout


@pytest.mark.slow
def test_a_same_verdict_says_so_when_the_model_used_no_code_from_the_repository(regressed):
    regressed.write(
        "bench.json", {**MANIFEST, "benchmarks": {"model": "pointwise", "shapes": {"n": 8}}}
    )
    (line,) = regressed.benchcell("compare", "--base", "HEAD~1").comparisons.values()
    assert (line["verdict"], "neither side" in line["reason"]) == ("same", True)


def test_ctrl_c_during_a_build_leaves_nothing(regressed, tmp_path):
    before = regressed.snapshot()
    build = f"touch {tmp_path}/building; sleep 3600 & sleep 3600"
    flags = ["--base", "HEAD~1", "--build", build, "--out", tmp_path / "out"]
    driver = regressed.start("compare", "bench.json", *flags)
    wait_until((tmp_path / "building").exists)
    driver.send_signal(signal.SIGINT)
    regressed.finish(driver)
    assert (driver.returncode, regressed.snapshot()) == (130, before)
    regressed.assert_nothing_left()


@pytest.mark.parametrize("revision", ["origin/old", "HEAD~1"])
def test_a_shallow_clone_is_told_the_command_that_fetches_the_base(
    regressed, tmp_path, warm_processes, revision
):
    regressed.git("branch", "old", "HEAD~1")
    regressed.git("clone", "-q", "--depth=1", f"file://{regressed.path}", tmp_path / "clone")
    clone = Repository(tmp_path / "clone", warm_processes)
    clone.add_benchmark()
    refused = clone.benchcell("compare", "--base", revision)
    assert (refused.code, "shallow clone" in refused.stderr) == (2, True)
    subprocess.run(
        shlex.split(refused.stderr[refused.stderr.rindex("git fetch") :]),
        cwd=clone.path,
        check=True,
    )
    assert verdicts(clone.benchcell("compare", "--base", revision)) == {"net": "slower"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "the two sides are the same"),
        (["--base", "main", "--head", "HEAD"], "the two sides are the same"),
        (["--base", "mian"], "no commit 'mian'"),
        (["--base", "HEAD~1", "--build", "echo no compiler; exit 7"], "code 7\n  no compiler"),
    ],
)
def test_sides_that_cannot_be_compared_exit_2(regressed, flags, message):
    result = regressed.benchcell("compare", *flags)
    assert (result.code, message in result.stderr) == (2, True), result.stderr
