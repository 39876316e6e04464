"""compare, in real repositories."""

import json
import shlex
import signal
import subprocess
import sys

import pytest
from project import ROOT, read_lines, wait_until
from repository import LIBRARY, MANIFEST, MODEL, Repository

CELL = "net/-/eager"


def verdicts(result):
    return {name.split("/")[0]: line["verdict"] for name, line in result.comparisons.items()}


def test_a_readme_commit_is_same_and_the_repository_is_untouched(repo):
    repo.add_benchmark()
    base = repo.commit(0.2)
    repo.commit(README="words")
    before = repo.snapshot()
    result = repo.benchcell("compare", "--base", "HEAD~1")
    line = result.comparisons[CELL]
    assert (line["verdict"], result.code) == ("same", 0)
    assert line["time_ratio_interval"][0] < line["time_ratio"] < line["time_ratio_interval"][1]
    assert f"/{base}/src/mylib" in line["base"]["evidence"]["modules"]["mylib"]
    assert line["head"]["evidence"]["modules"]["mylib"] == f"{repo.path}/src/mylib/__init__.py"
    assert repo.snapshot() == before
    repo.assert_nothing_left()


def test_each_kind_of_change_gets_its_verdict(repo, tmp_path):
    def nets(**bodies):
        lines = [
            f"def {name}():\n    return {body}, torch.ones(1)" for name, body in bodies.items()
        ]
        return "\n".join(["import torch, zoo", *lines, ""])

    def spin(ms):
        return f"lambda x: zoo.spin_for({ms} / 1000) or x"

    both = {"steady": spin(0.2), "failing": "1 / 0", "declined": "zoo.declines()"}
    old = nets(**both, slow=spin(0.2), fast=spin(0.4), breaks=spin(2), mended="1 / 0", gone="abs")
    new = nets(**both, slow=spin(0.4), fast=spin(0.2), breaks="1 / 0", mended="abs", fresh="abs")
    names = [*both, "slow", "fast", "breaks", "mended", "gone", "fresh"]
    benchmarks = [{"model": f"nets.py:{name}"} for name in names]
    benchmarks.append({"model": "py:nets:fresh", "name": "imported"})
    repo.write("bench.json", {**MANIFEST, "benchmarks": benchmarks})
    repo.write("zoo.py", (ROOT / "tests/models/zoo.py").read_text())
    repo.commit(**{"nets.py": old})
    repo.write("nets.py", new)
    summary = tmp_path / "summary.md"
    summary.write_text("earlier\n")
    result = repo.benchcell("compare", "--base", "HEAD", env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert verdicts(result) == {
        "steady": "same",
        "failing": "failing",
        "declined": "skipped",
        "slow": "slower",
        "fast": "faster",
        "breaks": "broken",
        "mended": "fixed",
        "gone": "removed",
        "fresh": "added",
        "imported": "added",
    }
    assert result.code == 1
    assert "only the 3 of 10 cells that are ok on both sides" in result.stdout
    text = summary.read_text()
    assert text.startswith("earlier\n### benchcell: 3 regressions")
    assert text.index("**broken**") < text.index("**slower**") < text.index("| same |")


@pytest.fixture
def regressed(repo):
    repo.add_benchmark(pythonpath=[])
    repo.commit(0.2)
    repo.commit(0.4)
    return repo


def site_packages(repo, tmp_path, **files):
    """A folder that Python reads as it reads an environment's own, .pth files included."""
    site = tmp_path / "site-packages"
    site.mkdir()
    for name, text in files.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    (site / "sitecustomize.py").write_text(f"import site; site.addsitedir({str(site)!r})")
    repo.env["PYTHONPATH"] = str(site)


FINDER = """
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "mylib":
            return importlib.util.spec_from_file_location(name, "{}/mylib/__init__.py")
sys.meta_path.append(Finder)
"""
POINTERS = ["PYTHONPATH", "pth", "finder", "sys.path", "preload"]


@pytest.mark.parametrize("how", [*POINTERS, pytest.param("spawn", marks=pytest.mark.slow)])
def test_a_pointer_at_the_working_tree_does_not_hide_a_regression(regressed, tmp_path, how):
    source = regressed.path / "src"
    if how == "pth":
        site_packages(regressed, tmp_path, **{"editable.pth": str(source)})
    elif how == "finder":
        files = {"editable.pth": "import finder", "finder.py": FINDER.format(source)}
        site_packages(regressed, tmp_path, **files)
    elif how == "sys.path":
        (tmp_path / "nets.py").write_text(f"import sys; sys.path.insert(0, '{source}')\n{MODEL}")
        regressed.write(
            "bench.json", {**MANIFEST, "benchmarks": {"model": f"{tmp_path}/nets.py:net"}}
        )
    else:
        regressed.env["PYTHONPATH"] = str(source)
        regressed.add_benchmark(pythonpath=[], preload=["mylib"] * (how == "preload"), check=False)
    launch = "spawn" if how == "spawn" else "fork"
    result = regressed.benchcell("compare", "--base", "HEAD~1", "--launch", launch)
    assert (verdicts(result), result.code) == ({"net": "slower"}, 1)


def test_one_installed_copy_for_both_sides_is_refused(regressed, tmp_path):
    site_packages(regressed, tmp_path, **{"mylib/__init__.py": LIBRARY.format(ms=0.4)})
    result = regressed.benchcell("compare", "--base", "HEAD~1")
    assert (result.code, result.comparisons) == (2, {})
    assert "both sides imported mylib from one installed copy" in result.stderr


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
    assert "belongs to another tree" in result.stderr


def test_a_model_and_shapes_that_a_side_lacks_are_borrowed_but_their_imports_are_not(repo):
    base = repo.commit(0.2, library="mylib.py")
    head = repo.commit(0.4, library="mylib.py")
    repo.write("nets.py", MODEL.replace("net()", "net(n)"))
    repo.write("shapes.csv", "n\n1\n")
    benchmark = {"model": "nets.py:net", "shapes": "shapes.csv"}
    repo.write("bench.json", {**MANIFEST, "benchmarks": benchmark})
    repo.write("mylib.py", "raise SystemExit")
    result = repo.benchcell("compare", "--base", base, "--head", head)
    assert verdicts(result) == {"net": "slower"}
    assert "nets.py is taken from beside the manifest" in result.stderr


def test_a_commit_is_built_once_in_a_work_dir_with_its_submodule_and_interpreter(repo, tmp_path):
    (tmp_path / "library").mkdir()
    library = Repository(tmp_path / "library")
    library.commit(0.2, library="mylib.txt")
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "vendor")
    repo.add_benchmark(pythonpath=".")
    base = repo.commit(**{".gitignore": "mylib.py\npython\n"})
    library.commit(0.4, library="mylib.txt")
    repo.git("-C", "vendor", "pull", "-q")
    repo.commit()
    wrapper = tmp_path / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    wrapper.chmod(0o755)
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
    assert (step.code, "submodules are not at" in step.stderr) == (0, True)


def test_profile_names_the_operator_behind_a_slow_down(repo):
    library = "import torch\nw = torch.rand(128, 128)\nwork = lambda x: (w @ w){}"
    repo.add_benchmark()
    repo.commit(library.format(""))
    repo.commit(library.format(".lgamma()"))
    result = repo.benchcell("compare", "--base", "HEAD~1", "--profile")
    top = result.comparisons[CELL]["operators"][0]
    assert (top["name"], top["base_calls"], top["head_calls"]) == ("aten::lgamma", 0, 1)
    assert "by operator: aten::lgamma +" in result.stdout
    assert repo.call("report", result.out).stdout == result.stdout


def test_a_same_that_owes_nothing_to_the_trees_says_so(regressed):
    regressed.write("bench.json", {**MANIFEST, "benchmarks": {"model": "pointwise"}})
    (line,) = regressed.benchcell("compare", "--base", "HEAD~1").comparisons.values()
    assert line["reason"] == "neither side imported any code from its own tree"


def test_ctrl_c_during_a_build_leaves_nothing(regressed, tmp_path):
    before = regressed.snapshot()
    build = f"touch {tmp_path}/building; sleep 300 & sleep 300"
    flags = ["--base", "HEAD~1", "--build", build, "--out", tmp_path / "out"]
    driver = regressed.start("compare", "bench.json", *flags)
    wait_until((tmp_path / "building").exists)
    driver.send_signal(signal.SIGINT)
    driver.communicate(timeout=30)
    assert (driver.returncode, regressed.snapshot()) == (130, before)
    regressed.assert_nothing_left()


@pytest.mark.parametrize("revision", ["origin/old", "HEAD~1"])
def test_a_shallow_clone_is_told_the_command_that_fetches_the_base(regressed, tmp_path, revision):
    regressed.git("branch", "old", "HEAD~1")
    regressed.git("clone", "-q", "--depth=1", f"file://{regressed.path}", tmp_path / "clone")
    clone = Repository(tmp_path / "clone")
    clone.add_benchmark()
    refused = clone.benchcell("compare", "--base", revision)
    assert (refused.code, "shallow clone" in refused.stderr) == (2, True)
    subprocess.run(shlex.split(refused.stderr.partition("with: ")[2]), cwd=clone.path, check=True)
    assert verdicts(clone.benchcell("compare", "--base", revision)) == {"net": "slower"}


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


def test_diff_compares_statuses_and_graph_breaks_and_only_advises_on_time(project):
    saved = read_lines(ROOT / "tests/fixtures/format-1/results.jsonl")

    def diff(change, *flags):
        lines = json.loads(json.dumps(saved))
        change({line["fuser"]: line for line in lines})
        project.write("new/results.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
        out = project.new_out()
        return project.call(
            "diff", ROOT / "tests/fixtures/format-1", "new", "--out", out, *flags, out=out
        )

    def elsewhere(lines):
        for line in lines.values():
            line["time_s"] = line["time_s"] and line["time_s"] * 3
            line["machine"]["cpu"] = "Other CPU"

    slow = diff(elsewhere)
    assert (slow.code, slow.comparisons["small/-/eager"]["verdict"]) == (0, "same")
    assert slow.comparisons["small/-/eager"]["time_ratio"] == pytest.approx(3)
    assert "-> Other CPU" in slow.stdout
    assert "advice" in slow.stdout
    assert diff(elsewhere, "--strict").code == 1
    more_breaks = diff(lambda lines: lines["aot_eager"]["evidence"].update(graph_breaks=1))
    assert (more_breaks.code, more_breaks.comparisons["small/-/aot_eager"]["verdict"]) == (
        1,
        "broken",
    )
    assert diff(lambda lines: lines["jit"].update(status="fallback")).code == 1
