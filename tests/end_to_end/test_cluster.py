"""A real Dask scheduler and real workers, started as the docs say."""

import itertools
import json
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from loopback import Loopback
from project import ROOT, Project, read_lines, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks into /proc")

MODEL = """
import json, os, pathlib, time, torch
from shared import notes

def net(n, hold=None):
    size = json.loads((pathlib.Path(__file__).parent / "size.json").read_text())
    print("file", __file__.startswith(os.environ["WORKER_FOLDER"]))
    print("trim", os.environ.get("MALLOC_TRIM_THRESHOLD_"), "flag", os.environ.get("TORCH_TRIAL"))
    print("secret", os.environ.get("DRIVER_SECRET"))
    print("template", notes.TEMPLATE, "worker", os.environ["WORKER"])
    if n == 0:
        raise ValueError("no such size")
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
        time.sleep(600)
"""


class Site:
    """A project, and a cluster whose processes and temp files can be told from the driver's."""

    def __init__(self, factory, *flags):
        self.project = Project(factory.mktemp("project"), models=False)
        self.far = Project(factory.mktemp("far"), models=False)
        self.marks = factory.mktemp("marks")
        env = {**self.far.env, "MARKS": str(self.marks), "WORKER_FOLDER": str(self.far.path)}
        self.dask = Loopback(self.far.path, env, *flags)
        self.project.prefix = self.dask.inside
        self.project.write("bench/m.py", MODEL)
        self.project.write("bench/size.json", 8)
        self.project.write("lib/shared/notes.py", NOTES)

    def words(self, shapes, **settings):
        manifest = {"fusers": ["eager", "jit"], "pythonpath": "lib", "preload": "shared.notes"}
        benchmarks = {"model": "bench/m.py:net", "shapes": shapes}
        self.project.write("bench.json", {**manifest, **settings, "benchmarks": benchmarks})
        self.out = self.project.new_out()
        return ["run", "bench.json", "--quick", "--cluster", self.dask.address, "--out", self.out]

    def call(self, *words, **options):
        return self.project.call(*words, out=self.out, **options)

    def held_on(self, word):
        wait_until(lambda: (self.marks / word).exists() and (self.marks / word).read_text())
        return (self.marks / word).read_text()

    def benchcells(self, worker=None):
        """Keepers, templates and children."""
        found = []
        for process in self.far.processes():
            try:
                if "benchcell" in " ".join(process.cmdline()[1:4]):
                    found += [process] * (worker in (None, process.environ().get("WORKER")))
            except psutil.Error:
                pass
        return found

    def job_folders(self):
        return list(self.far.path.glob("dask-scratch-space/worker-*/job-*"))

    def assert_workers_are_clean(self):
        wait_until(lambda: not self.benchcells(), 20)
        wait_until(lambda: not list(self.far.temp.glob("benchcell*")), 20)
        wait_until(lambda: not self.job_folders(), 20)


@pytest.fixture
def site(tmp_path_factory):
    site = Site(tmp_path_factory)
    with site.dask:
        yield site


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    site = Site(tmp_path_factory)
    with site.dask:
        site.dask.worker(WORKER="a"), site.dask.worker(WORKER="b")
        yield site


@pytest.fixture(scope="module")
def sweep(pair):
    words = pair.words({"n": list(range(9))}, skip=[{"shape": {"n": 8}, "reason": "dull"}])
    env = {"TORCH_TRIAL": "on", "DRIVER_SECRET": "hush"}
    result = pair.call(*words, env=env)
    result.again = lambda: pair.project.call(*words, "--resume", env=env, out=result.out)
    return result


def test_records_come_back_in_order_with_a_local_runs_exit_code_and_progress(pair, sweep):
    ids = [f"net/n={n}/{fuser}" for n in range(9) for fuser in ("eager", "jit")]
    assert [record["id"] for record in sweep.records] == ids
    assert [r["status"] for r in sweep.records] == ["error"] * 2 + ["ok"] * 14 + ["skipped"] * 2
    assert (sweep.code, "[18/18]" in sweep.stderr) == (1, True)
    assert sweep["net/n=1/jit"]["speedup"] > 0
    assert len(json.loads((sweep.out / "run.json").read_text())["workers"]) == 2
    pair.assert_workers_are_clean()


def test_files_travel_and_logs_name_the_users_paths(pair, sweep):
    assert "file True" in sweep.log("net/n=1/eager")
    assert f'File "{pair.project.path}/bench/m.py"' in sweep.log("net/n=0/eager")


def test_torchs_variables_travel_but_no_secret_nor_the_nannys_allocator_setting(sweep):
    assert "trim None flag on\nsecret None" in sweep.log("net/n=1/eager")


def test_both_workers_measure_and_each_keeps_one_template(sweep):
    logs = [sweep.log(f"net/n={n}/jit").splitlines() for n in range(8)]
    seen = {line for log in logs for line in log if line.startswith("template")}
    assert sorted(line[-1] for line in seen) == ["a", "b"]


def test_resume_keeps_what_stands_until_a_file_changes(pair, sweep):
    before = sweep["net/n=1/jit"]
    assert "keeping 16 cells" in sweep.again().stderr
    assert sweep["net/n=1/jit"] == before
    pair.project.write("lib/shared/notes.py", NOTES + "# edited\n")
    assert "running 14 cells because the model's source changed" in sweep.again().stderr


def test_profiles_come_back_too(pair):
    result = pair.call(*pair.words({"n": 1}, fusers="eager"), "--profile")
    assert "aten::" in next(result.out.glob("profiles/*/trace.json")).read_text()


def test_workers_on_one_machine_never_time_on_one_cpu_at_once(pair):
    pair.project.write(
        "timed.py",
        """
        import os, time, torch
        def net(n):
            notes = open(os.environ["MARKS"] + f"/calls-{n}", "ab", buffering=0)
            pins, pin = [], os.sched_setaffinity
            os.sched_setaffinity = lambda *given: pins.append(pin(*given))
            def call(x):
                time.sleep(0.002)
                if pins:
                    notes.write(b"%f\\n" % time.monotonic())
                return x + 1
            return call, torch.ones(1)
        """,
    )
    flags = ["--shape", "n=1,2,3,4", "--fusers", "eager", "--threads", "all"]
    result = pair.call("run", "timed.py:net", *pair.words({})[2:], *flags)
    assert (result.code, len(result.records)) == (0, 4)
    calls = [list(map(float, path.read_text().split())) for path in pair.marks.glob("calls-*")]
    spans = sorted((times[0], times[-1]) for times in calls)
    assert all(end < start for (_, end), (start, _) in itertools.pairwise(spans))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_driver_that_is_stopped_leaves_nothing_on_the_workers(pair, number):
    words = pair.words([{"n": 1, "hold": number.name}])
    driver = pair.project.start(*words)
    pair.held_on(number.name)
    assert pair.benchcells() and pair.job_folders()
    driver.send_signal(number)
    _, stderr = driver.communicate(timeout=30)
    if number == signal.SIGINT:
        assert (driver.returncode, "--resume" in stderr) == (130, True)
    pair.assert_workers_are_clean()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_lost_workers_group_runs_elsewhere_once_and_leaves_no_child(site, number):
    workers = {name: site.dask.worker("--no-nanny", WORKER=name) for name in "ab"}
    words = site.words([{"n": 1}, {"n": 2}, {"n": 3, "hold": "once"}, {"n": 4}, {"n": 5}])
    driver = site.project.start(*words)
    lost = site.held_on("once")
    assert site.benchcells(lost)
    workers[lost].send_signal(number)
    wait_until(lambda: not site.benchcells(lost), 20)
    _, stderr = driver.communicate(timeout=120)
    records = read_lines(site.out / "results.jsonl")
    assert (driver.returncode, [r["status"] for r in records]) == (0, ["ok"] * 10), stderr
    assert len({record["id"] for record in records}) == 10
    assert f"worker {lost}" not in (site.out / records[4]["log"]).read_text()


@pytest.mark.parametrize("port", ["0", "39011"])
def test_a_run_waits_for_the_nanny_to_replace_its_only_worker(site, port):
    nanny = psutil.Process(site.dask.worker("--worker-port", port, WORKER="a").pid)
    driver = site.project.start(*site.words([{"n": 1, "hold": "once"}]))
    site.held_on("once")
    next(child for child in nanny.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    driver.communicate(timeout=120)
    assert (driver.returncode, len(read_lines(site.out / "results.jsonl"))) == (0, 2)


def test_a_lost_scheduler_ends_the_run_with_the_way_to_go_on(site):
    site.dask.worker(WORKER="a")
    driver = site.project.start(*site.words([{"n": 1}, {"n": 2, "hold": "once"}]))
    site.held_on("once")
    site.dask.end(site.dask.scheduler)
    _, stderr = driver.communicate(timeout=60)
    assert (driver.returncode, len(read_lines(site.out / "results.jsonl"))) == (4, 2)
    assert "lost the Dask scheduler" in stderr and "--resume" in stderr
    assert "Traceback" not in stderr, stderr
    wait_until(lambda: not site.benchcells(), 20)


def test_a_group_that_loses_every_worker_it_gets_is_recorded_as_crashed(
    tmp_path_factory, monkeypatch
):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    site = Site(tmp_path_factory)
    with site.dask:
        worker = site.dask.worker(WORKER="a")
        driver = site.project.start(*site.words([{"n": 1, "hold": "once"}, {"n": 2}]))
        site.held_on("once")
        site.dask.end(worker)
        site.dask.worker(WORKER="late")
        driver.communicate(timeout=120)
    statuses = [record["status"] for record in read_lines(site.out / "results.jsonl")]
    assert (driver.returncode, statuses) == (1, ["crashed", "crashed", "ok", "ok"])


def test_a_cluster_that_cannot_be_used_is_a_clear_error_and_leaves_no_folder(site):
    words = site.words({"n": 1})

    def refusal(*more):
        result = site.call(*words, *more)
        assert (result.code, site.out.exists()) == (2, False), result.stderr
        return result.stderr

    assert "must be tcp://HOST:PORT" in refusal("--cluster", "")
    assert "has no worker" in refusal()
    other = site.far.path / "other/benchcell"
    shutil.copytree(ROOT / "driver/benchcell", other)
    with (other / "__init__.py").open("a") as file:
        file.write("__version__ = '9.9'\n")
    site.dask.worker(PYTHONPATH=str(other.parent))
    assert "has benchcell version 9.9" in refusal()
    site.dask.end(site.dask.scheduler)
    assert "cannot reach a Dask scheduler" in refusal()


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes a certificate")
def test_dasks_tls_settings_apply(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    cert, key = str(folder / "cert.pem"), str(folder / "key.pem")
    new = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask"]
    subprocess.run(["openssl", *new, "-out", cert, "-keyout", key], check=True, capture_output=True)
    site = Site(tmp_path_factory, "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key)
    tls = "DASK_DISTRIBUTED__COMM__TLS__"
    env = {f"{tls}CA_FILE": cert, f"{tls}CLIENT__CERT": cert, f"{tls}CLIENT__KEY": key}
    with site.dask:
        site.dask.worker(WORKER="a")
        words = site.words({"n": 1})
        assert site.dask.address.startswith("tls://") and site.call(*words).code == 2
        assert site.call(*words, env=env).code == 0
