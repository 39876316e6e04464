"""However the driver ends, nothing that it started lives on."""

import os
import signal
import time

import psutil
import pytest
from project import read_lines, variant, wait_until


@pytest.mark.parametrize("launch", ["fork", "spawn"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_frozen_children_and_escaped_grandchildren_die_with_the_driver(project, launch, number):
    fusers = [
        variant("frozen", "faults.py:strike", fault="stubborn", phase="compile"),
        variant("hung", "faults.py:strike", fault="stubborn_hang", phase="measure"),
    ]
    project.write("bench.json", {"fusers": fusers, "benchmarks": {"model": "zoo.py:small"}})
    driver = project.start("run", "bench.json", "--launch", launch, start_new_session=True)
    wait_until((project.path / "hanging").exists)
    assert [p.status() for p in project.processes()].count(psutil.STATUS_STOPPED) == 1
    os.killpg(driver.pid, number)  # as a terminal or a CI runner would
    driver.communicate(timeout=30)
    assert driver.returncode == (-number if number == signal.SIGKILL else 128 + number)
    project.assert_nothing_left()


def test_a_suspended_driver_gives_no_false_timeout(project, launch):
    benchmark = {"model": "faults.py:gated", "shapes": {"n": 1}, "check": False}
    project.write("bench.json", {"fusers": "eager", "timeout": 3, "benchmarks": benchmark})
    gate = project.write("gate-1", "")
    driver = project.start("run", "bench.json", "--quick", "--out", "out", "--launch", launch)
    wait_until((project.path / "reached-1").exists)
    driver.send_signal(signal.SIGSTOP)
    time.sleep(4)
    driver.send_signal(signal.SIGCONT)
    time.sleep(0.3)
    gate.unlink()
    driver.communicate(timeout=60)
    assert [r["status"] for r in read_lines(project.path / "out/results.jsonl")] == ["ok"]


def test_a_later_run_clears_the_temp_folder_of_a_run_whose_keeper_was_killed_too(project):
    project.write("gate-1", "")
    driver = project.start("run", "faults.py:gated", "--shape", "n=1", "--fusers", "eager")
    wait_until((project.path / "reached-1").exists)
    (keeper,) = psutil.Process(driver.pid).children()
    quick = ["run", "pointwise", "--fusers", "eager", "--quick"]
    (in_use,) = project.temp.iterdir()
    assert project.call(*quick).code == 0
    assert list(project.temp.iterdir()) == [in_use]
    driver.send_signal(signal.SIGSTOP)
    keeper.kill()
    driver.kill()
    driver.communicate()
    wait_until(lambda: not project.processes())
    assert in_use.exists()
    project.call(*quick)
    project.assert_nothing_left()


def test_the_keeper_refuses_to_signal_a_process_that_is_not_its_own(project):
    from benchcell.processes.keeper_link import KeeperLink
    from benchcell.processes.scratch import Scratch

    stranger, scratch = psutil.Popen(["sleep", "60"]), Scratch()
    try:
        keeper = KeeperLink(scratch)
        assert keeper.ask({"type": "adopt", "children": [(1, stranger.pid)]})["adopted"] == 0
        keeper.tell({"type": "freeze", "token": 1})
        keeper.ask({"type": "end", "tokens": [1]})
        keeper.close()
        assert stranger.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_RUNNING)
    finally:
        stranger.kill()
        stranger.wait()
        scratch.close()
