"""`--jobs`, through the real workflows and pool. Each job is a stand-in on the fake runner."""

import json
import os

import pytest
from fake_runner import Script

from benchcell.execute.executor import work_for_driver
from benchcell.processes.machine import cpus, memory


@pytest.fixture(autouse=True)
def in_jobs(scripted, monkeypatch):
    """Gives the machine four idle cores. Returns the ids of the groups that jobs were given."""
    monkeypatch.setattr(cpus, "physical_cores", lambda: [(0,), (1,), (2,), (3,)])
    monkeypatch.setattr(cpus, "idle_core_count", lambda: 4)
    monkeypatch.setattr(memory, "available", lambda: 10**11)
    given = []

    class FakeJob:
        """Is always ready. The first group takes a few events longer, and so finishes last."""

        def __init__(self, launch, placement, memory_share):
            self._file = open(os.devnull)  # noqa: SIM115
            self.fileno, self.close = self._file.fileno, self._file.close

        def can_take(self, placement):
            return True

        def measure(self, placement, method):
            done = work_for_driver(method, placement.group, scripted.host, lambda activity: None)
            self._events = [*["still busy"] * (0 if given else 5), *done]
            given.append(placement.group.members[0].cell.id)

        def receive(self):
            return self._events.pop(0)

        def hang_up(self):
            pass

    monkeypatch.setattr("benchcell.execute.jobs.pool.Job", FakeJob)
    return given


def test_records_are_in_the_plans_order_and_resume_with_any_number_of_jobs(scripted, in_jobs):
    scripted.write_manifest("abc")
    result = scripted.call("run", "bench.json", "--jobs", "2")
    assert "[3/3] a/-/eager" in result.stderr
    assert [record["id"] for record in result.records] == in_jobs
    resumed = scripted.call("run", "bench.json", "--resume")
    assert (resumed.records, scripted.measured) == (result.records, [])
    assert json.loads((result.out / "run.json").read_text())["jobs"] == 2


def test_a_cell_that_fails_only_beside_other_jobs_is_saved_as_it_runs_alone(scripted, in_jobs):
    scripted.write_manifest("abc")

    class CrashesUntilTheJobsHaveEnded(dict):
        def get(self, cell_id):
            return "crash" if cell_id == "b/-/eager" and cell_id not in in_jobs else 1

    scripted.behaviour = CrashesUntilTheJobsHaveEnded()
    result = scripted.call("run", "bench.json", "--jobs", "auto")
    assert ([record["status"] for record in result.records], result.code) == (["ok"] * 3, 0)
    assert "b/-/eager was `crashed` beside other jobs" in result.stderr


def test_compare_gives_the_same_verdicts_in_the_same_order(scripted, in_jobs):
    scripted.write_manifest("abc")
    sides = ["--base", scripted.commit(), "--head", scripted.commit(a=2, b="crash")]
    one = scripted.call("compare", "bench.json", *sides, out="one")
    three = scripted.call("compare", "bench.json", *sides, "--jobs", "3", out="three")
    for result in (one, three):
        verdicts = [line["verdict"] for line in result.comparisons.values()]
        assert (verdicts, result.code) == (["slower", "broken", "same"], 1)
    assert len(in_jobs) == 3


def test_fastest_searches_each_case_in_a_job_with_the_time_of_a_whole_round(scripted, in_jobs):
    scripted.write_manifest("abc")
    scripted.behaviour = {f"{name}/-/jit": Script(call_s=5e-4, prepare_s=1) for name in "abc"}
    flags = ["--fusers", "eager,jit", "--jobs", "3", "--time-limit", "8s"]
    result = scripted.call("fastest", "bench.json", *flags)
    first, *_ = answers = json.loads((result.out / "fastest.json").read_text())
    assert ([answer["benchmark"] for answer in answers], len(in_jobs)) == (list("abc"), 3)
    assert (first["fuser"], result.code) == ("jit", 0)


def test_a_bisect_measures_the_cells_of_a_step_in_jobs(scripted, in_jobs):
    scripted.write_manifest("ab")
    pythons = [scripted.write_interpreter(f"env{n}", a=ms, b=ms) for n, ms in enumerate((1, 1, 2))]
    result = scripted.call("bisect", "bench.json", "--pythons", *pythons, "--jobs", "2")
    assert json.loads((result.out / "bisect.json").read_text())["culprits"] == pythons[2:]
    assert in_jobs[:2] == ["a/-/eager", "b/-/eager"]
    assert (scripted.call("bisect", "--resume", "--jobs", "1").code, scripted.measured) == (0, [])


def test_more_jobs_than_cores_are_lowered_with_a_notice(scripted):
    result = scripted.call("run", "nets.py:a", "--shape", "n=1,2,3,4,5", "--quick", "--jobs", "9")
    assert "--jobs 9 is lowered to 4, because benchcell may use 4 physical cores" in result.stderr


@pytest.mark.parametrize(
    "flags", [["0"], ["two"], ["1.5"], ["2", "--cluster", "tcp://scheduler.invalid:1"]]
)
def test_a_bad_number_of_jobs_is_refused(scripted, flags):
    result = scripted.call("run", "nets.py:a", "--jobs", *flags)
    assert (result.code, "--jobs" in result.stderr, result.out.exists()) == (2, True, False)


@pytest.mark.parametrize(("prepare_s", "idle", "hints"), [(100, 4, 1), (100, 1, 0), (0.1, 4, 0)])
def test_only_a_long_sweep_beside_idle_cores_gets_the_hint(
    scripted, monkeypatch, prepare_s, idle, hints
):
    monkeypatch.setattr(cpus, "idle_core_count", lambda: idle)
    scripted.behaviour = {f"a/n={n}/eager": Script(prepare_s=prepare_s) for n in range(1, 6)}
    result = scripted.call("run", "nets.py:a", "--shape", "n=1,2,3,4,5", "--fusers", "eager")
    assert result.stderr.count("--jobs 4 would finish sooner") == hints
