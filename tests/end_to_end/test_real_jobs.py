"""`--jobs` with real processes: separate cores, a share of the memory, and nothing left behind."""

import signal

import psutil
import pytest
from project import read_lines, wait_until

from benchcell.execute.jobs.schedule import Schedule
from benchcell.processes.machine import cpus

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(len(cpus.physical_cores()) < 2, reason="it needs two physical cores"),
]
RUN = ["run", "bench.json", "--quick", "--out", "out", "--jobs", "2"]


def start_two_held_groups(project):
    """Starts a run of four groups, and waits until the first has ended and the next two wait."""
    benchmark = {"model": "faults.py:gated", "shapes": {"n": [1, 2, 3, 4]}}
    project.write("bench.json", {"fusers": "eager", "check": False, "benchmarks": benchmark})
    gates = [project.write(f"gate-{n}", "") for n in (2, 3)]
    driver = project.start(*RUN)
    wait_until(lambda: all((project.path / f"reached-{n}").exists() for n in (2, 3)))
    wait_until(lambda: read_lines(project.path / "out/results.jsonl"))
    return driver, gates


def test_fastest_searches_two_cases_in_real_jobs(project):
    flags = ["--shape", "batch=1,2", "--fusers", "eager,jit", "--budget", "0s", "--jobs", "2"]
    result = project.standalone.call("fastest", "mlp", *flags, "--out", "out")
    assert (result.code, len(result.records)) == (0, 4)
    assert "with 2 groups at once" in result.stderr
    project.assert_nothing_left()


def jobs_of(driver):
    return [child for child in psutil.Process(driver.pid).children() if child.children()]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_jobs_end_with_the_driver_and_the_run_resumes(project, number):
    driver, gates = start_two_held_groups(project)
    driver.send_signal(number)
    (saved,) = project.finish(driver).records
    project.assert_nothing_left()
    for gate in gates:
        gate.unlink()
    resumed = project.call(*RUN[:-2], "--resume")
    assert [record["shape"]["n"] for record in resumed.records] == [1, 2, 3, 4]
    assert (resumed.records[0], resumed.code) == (saved, 0)


def test_jobs_have_separate_cores_and_the_group_of_a_killed_job_is_measured_again(project):
    driver, gates = start_two_held_groups(project)
    first, second = (
        {cpu for process in (job, *job.children(recursive=True)) for cpu in process.cpu_affinity()}
        for job in jobs_of(driver)
    )
    assert first.isdisjoint(second)
    jobs_of(driver)[0].kill()
    for gate in gates:
        gate.unlink()
    result = project.finish(driver)
    assert ([record["status"] for record in result.records], result.code) == (["ok"] * 4, 0)
    assert "measured again alone" in result.stderr
    project.assert_nothing_left()


def test_a_group_that_needs_more_than_a_jobs_share_of_the_memory_runs_alone(project, monkeypatch):
    monkeypatch.setattr(Schedule, "memory_share", 8 * 10**8)
    model = "import torch\nnet = lambda mb: (lambda x: x[0], torch.ones(mb * 250_000))"
    project.write("large.py", model)
    benchmark = {"model": "large.py:net", "shapes": {"mb": [1, 900]}}
    manifest = {"fusers": "eager", "check": False, "benchmarks": benchmark}
    result = project.run(manifest, "--jobs", "2")
    assert [record["status"] for record in result.records] == ["ok", "ok"]
    assert "mb=900/eager was `oom` beside other jobs" in result.stderr
    assert "mb=1/eager was" not in result.stderr
