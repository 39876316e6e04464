"""A real Dask scheduler and real workers, started as the docs say."""

import contextlib
import itertools
import json
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from leaks import leaks
from loopback import Loopback
from project import PATIENCE_S, ROOT, Project, read_lines, wait_until
from repository import FAST, SLOW

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")

WORKER_TOKEN = "Qx7Lm2Vb9Zr4Tk8Wn3Yc"
MODEL = """
import json, os, pathlib, time, torch
from shared import notes

def net(n, hold=None):
    size = json.loads((pathlib.Path(__file__).parent / "size.json").read_text())
    print("file", __file__.startswith(os.environ["WORKER_FOLDER"]))
    print("trim", os.environ.get("MALLOC_TRIM_THRESHOLD_"), "flag", os.environ.get("TORCH_TRIAL"))
    print("secret", os.environ.get("DRIVER_SECRET"))
    print("template", notes.TEMPLATE, "worker", os.environ["WORKER"])
    print("token", os.environ.get("WORKER_TOKEN"))
    if n == 0:
        raise ValueError(f"no such size for {os.environ.get('WORKER_TOKEN')}")
    if hold:
        notes.hold(hold)
    return torch.relu, torch.randn(size)
"""
NOTES = """
import os, pathlib, time
TEMPLATE = os.getpid()

def hold(word):
    mark = pathlib.Path(os.environ["MARKS"], word)
    if not mark.exists():
        mark.write_text(os.environ["WORKER"])
        time.sleep(3600)
"""


class ClusterProject:
    """A project, and a cluster whose processes and temp files can be told from the driver's."""

    def __init__(self, factory, *flags):
        self.project = Project(factory.mktemp("project"), models=False)
        self.remote = Project(factory.mktemp("remote"), models=False)
        self.marks = factory.mktemp("marks")
        env = {**self.remote.env, "MARKS": str(self.marks), "WORKER_FOLDER": str(self.remote.path)}
        env["WORKER_TOKEN"] = WORKER_TOKEN
        self.dask = Loopback(self.remote.path, env, *flags)
        self.project.prefix = self.dask.inside
        self.project.write("bench/m.py", MODEL)
        self.project.write("bench/size.json", 8)
        self.project.write("lib/shared/notes.py", NOTES)

    def words(self, shapes, **settings):
        """Writes a manifest, and returns the arguments that run it on the cluster."""
        manifest = {"fusers": ["eager", "jit"], "pythonpath": "lib", "preload": "shared.notes"}
        benchmarks = {"model": "bench/m.py:net", "shapes": shapes}
        self.project.write("bench.json", {**manifest, **settings, "benchmarks": benchmarks})
        self.out = self.project.new_out()
        return ["run", "bench.json", "--quick", "--cluster", self.dask.address, "--out", self.out]

    def call(self, *words, **options):
        return self.project.standalone.call(*words, out=self.out, **options)

    def held_on(self, word):
        """Waits until the model with `hold=word` is blocked, and returns its worker's name."""
        wait_until(lambda: (self.marks / word).exists() and (self.marks / word).read_text())
        return (self.marks / word).read_text()

    def benchcell_processes(self, worker=None):
        """Returns the keepers, templates and children on one worker, or on all of them."""
        processes = []
        for process in self.remote.processes():
            with contextlib.suppress(psutil.Error):
                is_ours = "benchcell" in " ".join(process.cmdline()[1:4])
                if is_ours and worker in (None, process.environ().get("WORKER")):
                    processes.append(process)
        return processes

    def job_folders(self):
        return list(self.remote.path.glob("dask-scratch-space/worker-*/job-*"))

    def assert_workers_are_clean(self):
        wait_until(lambda: not self.benchcell_processes())
        wait_until(lambda: not list(self.remote.temp.glob("benchcell*")))
        wait_until(lambda: not self.job_folders())


@pytest.fixture
def cluster(tmp_path_factory):
    cluster = ClusterProject(tmp_path_factory)
    with cluster.dask:
        yield cluster


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory):
    """The cluster for all the tests that leave it running."""
    cluster = ClusterProject(tmp_path_factory)
    with cluster.dask:
        cluster.dask.worker(WORKER="a")  # this one has a nanny, as by default
        cluster.dask.worker("--no-nanny", WORKER="b")
        yield cluster


@pytest.fixture(scope="module")
def sweep(two_workers):
    words = two_workers.words({"n": list(range(9))}, skip=[{"shape": {"n": 8}, "reason": "dull"}])
    env = {"TORCH_TRIAL": "on", "DRIVER_SECRET": "hush"}
    result = two_workers.call(*words, env=env)
    result.again = lambda: two_workers.project.standalone.call(
        *words, "--resume", env=env, out=result.out
    )
    return result


def test_fastest_searches_each_case_on_one_worker_and_resumes(two_workers):
    _, manifest, _, *flags = two_workers.words({"n": [1, 2]}, budget="0s")
    words = ["fastest", manifest, *flags, "--fusers", "eager,jit"]
    result = two_workers.call(*words)
    answers = json.loads((result.out / "fastest.json").read_text())
    assert (result.code, [answer["shape"]["n"] for answer in answers]) == (0, [1, 2])
    before = result.records
    assert two_workers.call(*words, "--resume").records == before
    two_workers.assert_workers_are_clean()


def test_workers_compare_and_bisect_the_trees_that_they_are_sent(two_workers, repo):
    repo.prefix = two_workers.dask.inside
    repo.add_benchmark(gate="none")
    good, bad = repo.commit(FAST), repo.commit(SLOW)
    cluster = ["--cluster", two_workers.dask.address]
    result = repo.benchcell("compare", "--base", good, *cluster, standalone=True)
    line = result.comparisons["net/-/eager"]
    assert (result.code, line["verdict"]) == (1, "slower")
    assert line["head"]["evidence"]["modules"]["mylib"] == f"{repo.path}/src/mylib/__init__.py"
    resumed = repo.standalone.call("compare", "--resume", "--out", result.out, out=result.out)
    assert (resumed.code, "keeping 1 cell" in resumed.stderr) == (1, True)
    found = repo.benchcell("bisect", "--good", good, "--bad", bad, *cluster, standalone=True)
    assert json.loads((found.out / "bisect.json").read_text())["culprits"] == [bad]
    two_workers.assert_workers_are_clean()


@pytest.mark.slow
def test_workers_run_and_compare_a_pytest_suite_that_they_are_sent(two_workers, repo):
    repo.prefix = two_workers.dask.inside
    test = "import mylib\ndef test_work(benchmark, one):\n    benchmark(mylib.work, one)\n"
    conftest = "import pytest\n@pytest.fixture\ndef one():\n    return 1\n"
    files = {"b/test_a.py": test, "conftest.py": conftest, "pytest.ini": "[pytest]\npythonpath=src"}
    good, _ = repo.commit(FAST, **files), repo.commit(SLOW)
    flags = ["--cluster", two_workers.dask.address, "--out", out := repo.new_out()]
    assert repo.standalone.call("run", "b", "--quick", *flags).code == 0
    flags[-1] = out = repo.new_out()
    result = repo.standalone.call("compare", "b", "--base", good, *flags, out=out)
    assert result.comparisons["b/test_a.py::test_work/eager"]["verdict"] == "slower"
    two_workers.assert_workers_are_clean()


@pytest.mark.slow
def test_a_workers_own_copy_of_the_project_does_not_pass_for_both_sides(cluster, repo):
    own_copy = cluster.remote.write("clone/mylib/__init__.py", FAST)
    cluster.dask.worker(PYTHONPATH=str(own_copy.parents[1]))
    repo.prefix = cluster.dask.inside
    repo.add_benchmark(pythonpath=[])
    base, _ = repo.commit(FAST), repo.commit(SLOW)
    flags = ["--base", base, "--cluster", cluster.dask.address]
    result = repo.benchcell("compare", *flags, standalone=True)
    assert (result.code, "from one installed copy" in result.stderr) == (2, True)


def test_records_come_back_in_order_with_a_local_runs_exit_code_and_progress(two_workers, sweep):
    ids = [f"net/n={n}/{fuser}" for n in range(9) for fuser in ("eager", "jit")]
    assert [record["id"] for record in sweep.records] == ids
    assert [r["status"] for r in sweep.records] == ["error"] * 2 + ["ok"] * 14 + ["skipped"] * 2
    assert (sweep.code, "[18/18]" in sweep.stderr) == (1, True)
    assert sweep["net/n=1/jit"]["speedup"] > 0
    assert len(json.loads((sweep.out / "run.json").read_text())["workers"]) == 2
    two_workers.assert_workers_are_clean()


def test_a_secret_that_only_the_workers_have_is_masked(sweep):
    assert "token [masked]" in sweep.log("net/n=1/eager")
    assert "no such size for [masked]" in sweep["net/n=0/eager"]["reason"]
    assert not leaks([WORKER_TOKEN], [sweep.out], sweep)


def test_files_are_sent_to_the_workers_and_logs_name_the_users_paths(two_workers, sweep):
    assert "file True" in sweep.log("net/n=1/eager")
    assert f'File "{two_workers.project.path}/bench/m.py"' in sweep.log("net/n=0/eager")


def test_torchs_variables_are_sent_but_no_secret_nor_the_nannys_allocator_setting(sweep):
    for n in range(8):
        assert "trim None flag on\nsecret None" in sweep.log(f"net/n={n}/eager")


def test_both_workers_measure_and_each_keeps_one_template(sweep):
    logs = [sweep.log(f"net/n={n}/jit").splitlines() for n in range(8)]
    seen = {line for log in logs for line in log if line.startswith("template")}
    assert sorted(line[-1] for line in seen) == ["a", "b"]


def test_resume_keeps_finished_cells_until_a_file_changes(two_workers, sweep):
    before = sweep["net/n=1/jit"]
    assert "keeping 16 cells" in sweep.again().stderr
    assert sweep["net/n=1/jit"] == before
    two_workers.project.write("lib/shared/notes.py", NOTES + "# edited\n")
    assert "running 14 cells" in sweep.again().stderr


@pytest.mark.slow
def test_profiles_come_back_too(two_workers):
    result = two_workers.call(*two_workers.words({"n": 1}, fusers="eager"), "--profile")
    assert "aten::" in next(result.out.glob("profiles/*/trace.json")).read_text()


def test_workers_on_one_machine_never_time_on_one_cpu_at_once(two_workers):
    shutil.copy(ROOT / "tests/models/timed_turn.py", two_workers.project.path)
    two_workers.project.write(
        "timed.py",
        """
        import os, time, torch
        from timed_turn import in_a_timed_turn
        def net(n):
            notes = open(os.environ["MARKS"] + f"/calls-{n}", "ab", buffering=0)
            def call(x):
                time.sleep(0.002)
                if in_a_timed_turn():
                    notes.write(b"%f\\n" % time.monotonic())
                return x + 1
            return call, torch.ones(1)
        """,
    )
    flags = ["--shape", "n=1,2,3,4", "--fusers", "eager", "--threads", "all"]
    result = two_workers.call("run", "timed.py:net", *two_workers.words({})[2:], *flags)
    assert (result.code, len(result.records)) == (0, 4)
    calls = [
        list(map(float, path.read_text().split())) for path in two_workers.marks.glob("calls-*")
    ]
    assert len(calls) == 4
    spans = sorted((times[0], times[-1]) for times in calls)
    assert all(end < start for (_, end), (start, _) in itertools.pairwise(spans))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_driver_that_is_stopped_leaves_nothing_on_the_workers(two_workers, number):
    words = two_workers.words([{"n": 1, "hold": number.name}])
    driver = two_workers.project.start(*words)
    two_workers.held_on(number.name)
    assert two_workers.benchcell_processes() and two_workers.job_folders()
    driver.send_signal(number)
    _, stderr = driver.communicate(timeout=PATIENCE_S)
    if number == signal.SIGINT:
        assert (driver.returncode, "--resume" in stderr) == (130, True)
    two_workers.assert_workers_are_clean()


@pytest.mark.parametrize(
    "number", [signal.SIGKILL, pytest.param(signal.SIGTERM, marks=pytest.mark.slow)]
)
def test_a_lost_workers_group_runs_elsewhere_once_and_leaves_no_child(cluster, number):
    workers = {name: cluster.dask.worker("--no-nanny", WORKER=name) for name in "ab"}
    words = cluster.words([{"n": 1}, {"n": 2}, {"n": 3, "hold": "once"}, {"n": 4}, {"n": 5}])
    driver = cluster.project.start(*words)
    lost = cluster.held_on("once")
    assert cluster.benchcell_processes(lost)
    workers[lost].send_signal(number)
    wait_until(lambda: not cluster.benchcell_processes(lost))
    _, stderr = driver.communicate(timeout=PATIENCE_S)
    records = read_lines(cluster.out / "results.jsonl")
    assert (driver.returncode, [r["status"] for r in records]) == (0, ["ok"] * 10), stderr
    assert len({record["id"] for record in records}) == 10
    assert f"worker {lost}" not in (cluster.out / records[4]["log"]).read_text()


@pytest.mark.slow
@pytest.mark.parametrize("port", ["0", "39011"])
def test_a_run_waits_for_the_nanny_to_replace_its_only_worker(cluster, port):
    nanny = psutil.Process(cluster.dask.worker("--worker-port", port, WORKER="a").pid)
    driver = cluster.project.start(*cluster.words([{"n": 1, "hold": "once"}]))
    cluster.held_on("once")
    next(child for child in nanny.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    driver.communicate(timeout=PATIENCE_S)
    assert (driver.returncode, len(read_lines(cluster.out / "results.jsonl"))) == (0, 2)


@pytest.mark.slow
def test_a_lost_scheduler_ends_the_run_with_the_command_that_resumes_it(cluster):
    cluster.dask.worker(WORKER="a")
    driver = cluster.project.start(*cluster.words([{"n": 1}, {"n": 2, "hold": "once"}]))
    cluster.held_on("once")
    cluster.dask.end(cluster.dask.scheduler)
    _, stderr = driver.communicate(timeout=PATIENCE_S)
    assert (driver.returncode, len(read_lines(cluster.out / "results.jsonl"))) == (4, 2)
    assert "lost the Dask scheduler" in stderr and "--resume" in stderr
    assert "Traceback" not in stderr, stderr
    wait_until(lambda: not cluster.benchcell_processes())


@pytest.mark.slow
def test_a_group_that_loses_every_worker_it_gets_is_recorded_as_crashed(
    tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    cluster = ClusterProject(tmp_path_factory)
    with cluster.dask:
        worker = cluster.dask.worker(WORKER="a")
        driver = cluster.project.start(*cluster.words([{"n": 1, "hold": "once"}, {"n": 2}]))
        cluster.held_on("once")
        cluster.dask.end(worker)
        cluster.dask.worker(WORKER="late")
        driver.communicate(timeout=PATIENCE_S)
    statuses = [record["status"] for record in read_lines(cluster.out / "results.jsonl")]
    assert (driver.returncode, statuses) == (1, ["crashed", "crashed", "ok", "ok"])


@pytest.mark.slow
def test_a_cluster_that_cannot_be_used_is_a_clear_error_and_leaves_no_folder(cluster):
    words = cluster.words({"n": 1})

    def refusal(*more):
        result = cluster.call(*words, *more)
        assert (result.code, cluster.out.exists()) == (2, False), result.stderr
        return result.stderr

    assert "must be tcp://HOST:PORT" in refusal("--cluster", "")
    assert "has no worker" in refusal()
    other = cluster.remote.path / "other/benchcell"
    shutil.copytree(ROOT / "driver/benchcell", other)
    with (other / "__init__.py").open("a") as file:
        file.write("__version__ = '9.9'\n")
    cluster.dask.worker(PYTHONPATH=str(other.parent))
    assert "has benchcell version 9.9" in refusal()
    cluster.dask.end(cluster.dask.scheduler)
    assert "cannot reach a Dask scheduler" in refusal()


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes a certificate")
def test_dasks_tls_settings_apply(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    new = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask"]
    subprocess.run(["openssl", *new, "-out", cert, "-keyout", key], check=True, capture_output=True)
    cluster = ClusterProject(
        tmp_path_factory, "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key
    )
    tls = "DASK_DISTRIBUTED__COMM__TLS__"
    env = {f"{tls}CA_FILE": cert, f"{tls}CLIENT__CERT": cert, f"{tls}CLIENT__KEY": key}
    with cluster.dask:
        cluster.dask.worker(WORKER="a")
        words = cluster.words({"n": 1})
        assert cluster.dask.address.startswith("tls://") and cluster.call(*words).code == 2
        assert cluster.call(*words, env=env).code == 0
