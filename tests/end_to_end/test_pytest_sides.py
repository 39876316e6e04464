"""compare and bisect on a pytest suite, of which each side runs its own copy."""

import json

import pytest
from project import codes
from repository import FAST, SLOW

LIBRARY = "mylib/__init__.py"
WORK = "import mylib\n\ndef test_work(benchmark):\n    benchmark(mylib.work, 1)\n"
GATE = ("--threshold", "200%")


def other(name, value="1"):
    return f"\ndef test_{name}(benchmark):\n    benchmark(lambda: {value})\n"


def call(repo, *words):
    out = repo.new_out()
    return repo.call(*words, *GATE, "--out", out, out=out)


def test_each_side_runs_its_own_tests_and_library(repo):
    suite = WORK + other("same", "__file__") + other("removed") + other("answer")
    repo.commit(FAST, LIBRARY, **{"benchmarks/test_a.py": suite + other("breaks")})
    suite = WORK + other("same", "__file__") + other("answer", "2") + other("breaks", "1 / 0")
    repo.commit(SLOW, LIBRARY, **{"benchmarks/test_a.py": suite, "benchmarks/test_b.py": WORK})
    before = repo.snapshot()
    result = call(repo, "compare", "pytest:benchmarks", "--base", "HEAD~", "--profile")
    lines = {key.removeprefix("benchmarks/")[:-6]: x for key, x in result.comparisons.items()}
    assert {key: line["verdict"] for key, line in lines.items()} == {
        "test_a.py::test_work": "slower",
        "test_a.py::test_same": "same",
        "test_a.py::test_removed": "removed",
        "test_a.py::test_answer": "worse",
        "test_a.py::test_breaks": "broken",
        "test_b.py::test_work": "added",
    }
    assert lines["test_a.py::test_work"]["causes"][0]["location"].startswith(LIBRARY)
    assert result.code == 1 and repo.snapshot() == before


def test_a_suite_that_the_base_lacks_is_added(repo):
    repo.commit(FAST, LIBRARY)
    repo.write("benchmarks/test_a.py", WORK)
    result = call(repo, "compare", "benchmarks", "--base", "HEAD")
    assert [line["verdict"] for line in result.comparisons.values()] == ["added"]


def test_a_base_without_its_extension_points_to_build(repo):
    files = {"benchmarks/test_a.py": WORK, ".gitignore": "_C.py", "mylib/_C.py": ""}
    repo.commit("import mylib._C\n" + FAST, LIBRARY, **files)
    words = ["compare", "pytest:benchmarks", "--base", "HEAD"]
    result = call(repo, *words)
    assert result.code == 2
    for part in ("on the base", "benchmarks/test_a.py: ModuleNotFoundError", "--build"):
        assert part in result.stderr
    assert call(repo, *words, "--build", "touch mylib/_C.py").code == 0


def test_a_collection_error_on_the_head_is_never_a_pass(repo):
    repo.commit(FAST, LIBRARY, **{"benchmarks/test_a.py": WORK})
    repo.write("benchmarks/test_b.py", "raise RuntimeError('no')")
    result = call(repo, "compare", "pytest:benchmarks", "--base", "HEAD")
    assert result.code == 2 and "the head" in result.stderr and "test_b.py" in result.stderr


@pytest.mark.parametrize("where", ["committed", "untracked", "outside"])
def test_bisect_finds_the_commit_and_passes_over_one_that_cannot_be_collected(repo, where):
    files = {"benchmarks/test_a.py": WORK, "benchmarks/conftest.py": ""}
    good = repo.commit(FAST, LIBRARY, **files if where == "committed" else {})
    commits = [repo.commit(source, LIBRARY) for source in ("import absent", FAST, SLOW, SLOW)]
    folder = repo.temp if where == "outside" else repo.path
    for name, text in files.items():
        repo.write(folder / name, text)
    target = f"pytest:{folder}/benchmarks/test_a.py::test_work"
    result = call(repo, "bisect", target, "--good", good, "--bad", "HEAD")
    assert json.loads((result.out / "bisect.json").read_text())["culprits"] == [commits[2]]


def test_bisect_step_skips_a_commit_that_cannot_be_collected(repo):
    good = repo.commit(FAST, LIBRARY, **{"benchmarks/test_a.py": WORK})
    for source, code in ((SLOW, 1), ("import absent", 125)):
        repo.commit(source, LIBRARY)
        assert repo.standalone.call("bisect-step", "benchmarks", "--good", good, *GATE).code == code


ALONE = """
    import pathlib, pytest, torch

    @pytest.fixture
    def checkpoint():
        (path := pathlib.Path({path!r})).write_text("weights")
        yield path
        path.unlink()

    def test_fixed_path(benchmark, checkpoint):
        benchmark(checkpoint.read_text)

    def test_once(benchmark):
        loss = torch.ones(8, requires_grad=True).square().sum()
        benchmark.pedantic(loss.backward)
"""


def test_tests_that_expect_to_run_alone_and_once_do_not_fail_unchanged(repo):
    repo.commit(**{"test_a.py": ALONE.format(path=str(repo.temp / "checkpoint"))})
    result = call(repo, "compare", "test_a.py", "--base", "HEAD", "--budget", "0")
    shared, once = result.comparisons.values()
    assert result.code == 0 and shared["time_ratio"] and once["time_ratio"]
    assert (codes(shared["head"]), codes(once["head"])) == ({"not-interleaved"}, {"counted"})
