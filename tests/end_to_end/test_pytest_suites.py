"""One run of a real pytest suite, with what real suites use and what goes wrong in them."""

import json
import subprocess
import sys

import pytest
from project import codes

CONFTEST = """
    import os, pathlib, pytest

    def pytest_addoption(parser):
        parser.addoption("--size", type=int, default=1)

    def pytest_generate_tests(metafunc):
        if "size" in metafunc.fixturenames:
            metafunc.parametrize("size", [metafunc.config.getoption("--size"), 7])

    def pytest_benchmark_update_json(config, benchmarks, output_json):
        pass

    @pytest.fixture(autouse=True)
    def resource(request):
        path = pathlib.Path(f"held/{request.node.name}-{os.getpid()}")
        path.parent.mkdir(exist_ok=True)
        path.touch()
        yield path
        path.unlink()
"""
INI = """
    [pytest]
    addopts = -n 2 --benchmark-min-rounds 3 --benchmark-disable --strict-markers
    filterwarnings = error
"""
SUITE = """
    import functools, io, itertools, os, time
    import pytest, torch

    def spin(seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            pass

    def test_no_benchmark():
        raise AssertionError

    @pytest.mark.benchmark(group="sums", min_rounds=2)
    def test_sum(benchmark, resource, size):
        def add(a, b):
            assert resource.exists()
            return a + b
        benchmark.extra_info["size"] = torch.tensor(size)
        assert benchmark(add, size, b=1) == size + 1
        benchmark.extra_info["is_timed"] = benchmark.stats.stats.mean == benchmark.stats["mean"] > 0

    class TestClass:
        def test_decorator(self, benchmark):
            @benchmark
            def result():
                return 3
            assert result == 3

    def test_setup_is_not_timed(benchmark):
        events = []
        def setup():
            spin(0.02)
            events.append("setup")
            return ([1],), {}
        benchmark.pedantic(list.pop, setup=setup, teardown=lambda _: events.append("down"))
        assert events == ["setup", "down"] * (len(events) // 2)

    def test_no_grad(benchmark):
        with torch.no_grad():
            assert not benchmark(torch.nn.Linear(2, 2), torch.ones(2)).requires_grad

    def test_own_threads(benchmark):
        torch.set_num_threads(2)
        assert benchmark(torch.get_num_threads) == 2

    def test_returns_nothing(benchmark):
        log = []
        benchmark(log.append, 1)

    def test_names_files_by_a_counter(benchmark, tmp_path):
        count = [0]
        def save():
            count[0] += 1
            (tmp_path / str(count[0])).mkdir()
        benchmark(save)

    def test_overwrites_a_buffer(benchmark):
        benchmark(torch.ones(64).add_, 1)

    def test_one_shot(benchmark):
        benchmark.pedantic(functools.cache(lambda: spin(0.05)), rounds=1)

    def test_counts_its_calls(benchmark):
        items = list(range(7))
        assert benchmark.pedantic(items.pop, rounds=5, warmup_rounds=1) == 1

    def test_grows(benchmark):
        history = []
        def step():
            history.extend([1.0] * 200)
            return sum(history)
        benchmark(step)

    def test_drains(benchmark):
        def drain(queue):
            while queue:
                spin(queue.pop())
        benchmark(drain, [0.001] * 20)

    def test_iterator(benchmark):
        benchmark(sum, map(abs, iter([1] * 100)))

    def test_endless_iterator(benchmark):
        benchmark(next, itertools.cycle(iter([1, 2])))

    def test_file(benchmark):
        benchmark(lambda lines: [spin(0.001) for _ in lines], io.StringIO("a\\n" * 20))

    def test_rewinds(benchmark):
        benchmark(lambda file: (file.seek(0), file.read()), io.StringIO("a" * 20))

    def test_asks_later(request):
        request.getfixturevalue("benchmark")(int)

    def test_generator(benchmark):
        assert list(benchmark(lambda: (i for i in range(2)))) == [0, 1]

    @pytest.mark.skip(reason="not today")
    def test_skipped(benchmark): ...

    def test_skips_itself(benchmark):
        pytest.importorskip("no_such_module")

    @pytest.mark.xfail(reason="known")
    def test_expected_failure(benchmark):
        assert benchmark(int) == 1

    def test_unused(benchmark): ...

    def test_assertion(benchmark):
        assert benchmark(int) == 1

    def test_missing_fixture(benchmark, nothing): ...

    def test_crash(benchmark):
        benchmark(os.abort)
"""


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("pytest.ini", INI)
    shared_project.write("benchmarks/conftest.py", CONFTEST)
    shared_project.write("benchmarks/test_all.py", SUITE)
    out = shared_project.new_out()
    words = ["run", "pytest:benchmarks", "--pytest-args=--size 3", "--quick", "--out", out]
    return shared_project.call(*words, out=out)


def row(run, name):
    return run[f"benchmarks/test_all.py::{name}/eager"]


def test_each_test_with_the_fixture_is_a_cell_that_is_named_by_its_node_id(run):
    names = [record["benchmark"].partition("::")[2] for record in run.records]
    assert names[:3] == ["test_sum[3]", "test_sum[7]", "TestClass::test_decorator"]
    assert "test_no_benchmark" not in names
    assert {(record["fuser"], record["mode"]) for record in run.records} == {("eager", "call")}


@pytest.mark.parametrize(
    "name",
    [
        "test_sum[3]",
        "TestClass::test_decorator",
        "test_no_grad",
        "test_returns_nothing",
        "test_names_files_by_a_counter",
        "test_overwrites_a_buffer",
        "test_endless_iterator",
        "test_rewinds",
        "test_asks_later",
    ],
)
def test_a_sound_test_is_ok_without_a_warning(run, name):
    assert (row(run, name)["status"], codes(row(run, name))) == ("ok", set())


def test_what_a_test_says_about_itself_is_saved(run):
    assert row(run, "test_sum[7]")["evidence"]["pytest"] == {
        "name": "test_sum[7]",
        "group": "sums",
        "param": "7",
        "params": {"size": 7},
        "extra_info": {"size": 7, "is_timed": True},
    }


def test_setup_and_teardown_are_outside_the_timer(run):
    record = row(run, "test_setup_is_not_timed")
    assert record["time_s"] < 0.01 and not codes(record)


def test_the_threads_that_a_test_sets_are_its_label(run):
    assert (row(run, "test_own_threads")["threads"], row(run, "test_no_grad")["threads"]) == (2, 1)


def test_calls_that_cannot_be_repeated_are_made_as_pedantic_asks(run):
    assert row(run, "test_one_shot")["time_s"] > 0.045
    (process,) = row(run, "test_counts_its_calls")["processes"]
    assert len(process["samples_s"]) == 5
    assert codes(row(run, "test_one_shot")) == {"counted"}


def test_unfinished_work_gets_a_warning(run):
    assert codes(row(run, "test_generator")) == {"unfinished"}


@pytest.mark.parametrize(
    ("name", "status", "reason"),
    [
        ("test_grows", "error", "every call makes `history` larger"),
        ("test_drains", "error", "the first call changes `args[0]`"),
        ("test_iterator", "error", "use up the iterator `args[0]`"),
        ("test_file", "error", "the first call changes `args[0]`"),
        ("test_skipped", "skipped", "not today"),
        ("test_skips_itself", "skipped", "no_such_module"),
        ("test_expected_failure", "skipped", "expected to fail: known"),
        ("test_unused", "skipped", "does not call `benchmark`"),
        ("test_assertion", "error", "AssertionError: assert 0 == 1"),
        ("test_missing_fixture", "error", "no fixture 'nothing'"),
        ("test_crash", "crashed", "SIGABRT"),
    ],
)
def test_a_test_without_a_time_costs_one_row_that_says_why(run, name, status, reason):
    record = row(run, name)
    assert (record["status"], record["time_s"]) == (status, None)
    assert reason in record["reason"]


def test_every_process_tears_its_fixtures_down_and_writes_no_cache(run, shared_project):
    held = [path.name.partition("-")[0] for path in (shared_project.path / "held").iterdir()]
    assert held == ["test_crash"]
    assert not list(shared_project.path.glob(".[pb]*"))


def test_pytest_benchmark_reads_the_report(run, shared_project):
    words = ["report", run.out, "--format", "pytest-benchmark", "--output", "old.json"]
    assert shared_project.call(*words).code == shared_project.call(*words).code == 0
    report = json.loads((shared_project.path / "old.json").read_text())
    first = report["benchmarks"][0]
    assert (first["fullname"], first["group"]) == ("benchmarks/test_all.py::test_sum[3]", "sums")
    assert first["stats"]["median"] == row(run, "test_sum[3]")["time_s"]
    assert report["benchcell"]["left_out"]["benchmarks/test_all.py::test_crash/eager"] == "crashed"
    command = [sys.executable, "-m", "pytest_benchmark", "compare", "old.json"]
    table = subprocess.run(command, cwd=shared_project.path, capture_output=True, text=True)
    assert "test_sum[3]" in table.stdout, table.stderr


ONE = "def test_one(benchmark):\n    benchmark(sum, [1, 2])\n"


def test_a_file_that_skips_itself_gets_a_notice(project):
    project.write("b/test_x.py", ONE)
    project.write("b/test_y.py", "import pytest\npytest.skip('no way', allow_module_level=True)")
    assert "skips every test in b/test_y.py: no way" in project.call("list", "b").stderr


def test_a_hung_test_costs_one_row(project):
    project.write("test_x.py", "import time\ndef test_hang(benchmark):\n    time.sleep(999)\n")
    project.write("y_test.py", ONE)
    manifest = {"benchmarks": [{"model": "test_x.py", "timeout": "1s"}, {"model": "y_test.py"}]}
    assert [record["status"] for record in project.run(manifest).records] == ["timeout", "ok"]


def test_a_suite_that_cannot_be_forked_is_imported_by_each_process(project):
    project.write("data.txt", "abc")
    project.write("b/test_x.py", "file = open('data.txt')\n" + ONE + "    assert file.read()\n")
    result = project.call("run", "b", "--out", "out")
    assert "because collecting the suite leaves" in result.stderr
    assert len(result["b/test_x.py::test_one/eager"]["processes"]) == 5 and result.code == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pytest:bench"], "there is no file or folder bench"),
        (["b/test_x.py::test_on"], "has no benchmark 'test_on'; did you mean 'test_one'?"),
        (["b", "--pytest-args=-k nothing"], "finds no test in b with these `pytest_args`"),
        (["b", "--pytest-args=--wrong"], "unrecognized arguments: --wrong"),
        (["b", "--pytest-args='a"], "no closing quotation"),
        (["b", "--devices", "cuda"], "a test chooses its own device"),
        (["broken"], "broken/test_y.py: ModuleNotFoundError: No module named 'absent'"),
        (["bad_conftest"], "bad_conftest/conftest.py: SyntaxError"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(project, words, message):
    project.write("b/test_x.py", ONE)
    project.write("broken/test_x.py", ONE)
    project.write("broken/test_y.py", "import absent")
    project.write("bad_conftest/conftest.py", "def (")
    result = project.call("list", *words)
    assert result.code == 2 and message in result.stderr


COMPILED = """
    import torch

    def test_fused(benchmark):
        x = torch.arange(6.0)
        assert benchmark(lambda a, scale: (a * scale).sin(), x, scale=2).equal((x * 2).sin())

    def test_fresh_inputs(benchmark):
        setup = lambda: ((torch.ones(3),), {})
        assert benchmark.pedantic(lambda a: a.add_(1), setup=setup, rounds=9).sum() == 6

    def test_compiles_itself(benchmark):
        benchmark(torch.compile(lambda a: a + 1, backend="eager"), torch.ones(2))
"""


def test_a_fuser_is_applied_to_the_benchmarked_function_and_checked(project):
    project.write("test_c.py", COMPILED)
    project.write("pytest.ini", "[pytest]\nfilterwarnings = error::UserWarning")
    project.write("off.py", "def off(model, inputs):\n    return lambda *a: model(*a) + 1\n")
    words = ["--fusers", "eager,aot_eager,off.py:off", "-x", "itself/[ao]", "--quick"]
    result = project.call("run", "test_c.py", *words, "--out", "out")
    for name in ("test_fused", "test_fresh_inputs"):
        record = result[f"test_c.py::{name}/aot_eager"]
        assert (record["status"], record["evidence"]["graphs"]) == ("ok", 1) and record["speedup"]
        assert "AssertionError" in result[f"test_c.py::{name}/off.py:off"]["reason"]
    assert codes(result["test_c.py::test_compiles_itself/eager"]) == {"not-eager"}


def test_fastest_takes_a_test(project):
    project.write("test_c.py", COMPILED)
    words = ["test_c.py::test_fused", "--fusers", "eager,jit", "--modes", "eval", "--out", "out"]
    result = project.call("fastest", *words, "--budget", "0")
    assert result.code == 0 and result["test_c.py::test_fused/eager/mode=eval"]["status"] == "ok"
    assert result["test_c.py::test_fused/jit/mode=eval"]["status"] in ("ok", "fallback")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--jobs", "2"], ["--launch", "spawn"]])
def test_other_ways_of_starting_and_resuming_after_an_edit(project, flags):
    project.write("b/test_x.py", ONE + ONE.replace("one", "two"))
    words = ["run", "b", "--quick", "--out", "out", *flags]
    assert project.standalone.call(*words).code == 0
    assert "keeping 2 cells" in project.standalone.call(*words, "--resume").stderr
    project.write("b/test_x.py", ONE + ONE.replace("one", "two") + "    assert 0\n")
    again = project.standalone.call(*words, "--resume")
    assert [record["status"] for record in again.records] == ["ok", "error"]
    project.assert_nothing_left()
