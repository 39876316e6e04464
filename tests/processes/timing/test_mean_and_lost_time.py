"""The mean of a real child's calls, and the time that other processes take from them."""

import os
import subprocess
import sys
import time

import pytest

from benchcell_child.devices import Device
from benchcell_child.timing.lost_time import Stopwatch

UPKEEP = """
import itertools, torch, zoo

def every(calls):
    count = itertools.count(1)

    def forward(x):
        zoo.spin_for(0.0002 if next(count) % calls else 0.0002 * (1 + 2 * calls))
        return x
    return forward, torch.ones(1)
"""


def test_a_cost_that_only_some_calls_pay_shows_in_the_mean_whatever_its_period(project):
    project.write("upkeep.py", UPKEEP)
    benchmark = {"model": "upkeep.py:every", "shapes": {"calls": [4, 20]}}
    for record in project.run({"fusers": "eager", "benchmarks": benchmark}, quick=False).records:
        assert record["mean_s"] > 2 * record["time_s"]  # it is three times
        assert "uneven" in {warning["code"] for warning in record["warnings"]}


# The stopwatch subtracts nothing in a process with children, so it needs a process of its own.
BESIDE_A_BUSY_LOOP = """
import os, sys, time
from benchcell_child.timing.lost_time import Stopwatch
from benchcell_child.devices import Device

def spin():
    end = time.thread_time() + 0.1
    while time.thread_time() < end:
        pass

os.sched_setaffinity(0, [int(sys.argv[1])])
stopwatch = Stopwatch(Device("cpu"))
stopwatch.open(cpus=1)
print(stopwatch.time(spin, 1), stopwatch.lost_s)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux reports lost time")
def test_time_that_a_busy_loop_takes_from_a_call_is_left_out():
    cpu = max(os.sched_getaffinity(0))
    loop = f"import os\nos.sched_setaffinity(0, [{cpu}])\nprint(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", loop], stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            output = subprocess.check_output([sys.executable, "-c", BESIDE_A_BUSY_LOOP, str(cpu)])
        finally:
            busy.kill()
    seconds, lost_s = map(float, output.split())
    assert 0.1 <= seconds < 0.15
    assert lost_s > 0.02


def test_a_call_that_sleeps_keeps_that_time():
    stopwatch = Stopwatch(Device("cpu"))
    stopwatch.open(cpus=1)
    try:
        assert stopwatch.time(lambda: time.sleep(0.02), 1) >= 0.019
    finally:
        stopwatch.close()
