"""However the driver ends, no process that it started keeps running."""

import os
import signal

import psutil
import pytest
from project import variant, wait_until


@pytest.mark.parametrize(
    ("launch", "number"),
    [
        ("fork", signal.SIGINT),
        pytest.param("fork", signal.SIGTERM, marks=pytest.mark.slow),
        ("fork", signal.SIGKILL),
        pytest.param("spawn", signal.SIGKILL, marks=pytest.mark.slow),
        pytest.param("spawn", signal.SIGINT, marks=pytest.mark.slow),
        pytest.param("spawn", signal.SIGTERM, marks=pytest.mark.slow),
    ],
)
def test_frozen_children_and_escaped_grandchildren_die_with_the_driver(project, launch, number):
    fusers = [
        variant("frozen", "faults.py:fails_in_phase", fault="escapes", phase="compile"),
        variant("hung", "faults.py:fails_in_phase", fault="escapes_and_hangs", phase="measure"),
    ]
    project.write("bench.json", {"fusers": fusers, "benchmarks": {"model": "zoo.py:small"}})
    driver = project.start("run", "bench.json", "--launch", launch, start_new_session=True)
    wait_until((project.path / "hanging").exists)
    wait_until(lambda: any(p.status() == psutil.STATUS_STOPPED for p in project.processes()))
    os.killpg(driver.pid, number)  # as a terminal or a CI runner would
    project.finish(driver)
    assert driver.returncode == (-number if number == signal.SIGKILL else 128 + number)
    project.assert_nothing_left()


def test_a_later_run_clears_the_temp_folder_of_a_run_whose_keeper_was_killed_too(project):
    project.write("gate-1", "")
    driver = project.start("run", "faults.py:gated", "--shape", "n=1", "--fusers", "eager")
    wait_until((project.path / "reached-1").exists)
    (keeper,) = psutil.Process(driver.pid).children()
    project.write("skipped.json", {"skip": {"reason": "none"}, "benchmarks": {"model": "mlp"}})
    (in_use,) = project.temp.iterdir()
    assert project.standalone.call("run", "skipped.json").code == 3
    assert list(project.temp.iterdir()) == [in_use]
    driver.send_signal(signal.SIGSTOP)
    keeper.kill()
    driver.kill()
    driver.communicate()
    wait_until(lambda: not project.processes())
    assert in_use.exists()
    project.standalone.call("run", "skipped.json")
    project.assert_nothing_left()
