"""The mean of a real child's calls, and the time that other processes take from them."""

import itertools
import os
import random
import statistics
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchcell.analysis.means import mean_call_s
from benchcell.measure.turns import turn_seconds
from benchcell_child.devices import Device
from benchcell_child.timing.lost_time import Stopwatch
from benchcell_child.timing.timer import Timer


class ScriptedDevice(Device):
    """Its calls take 0.2 ms, and one in every `period` takes enough more to double the mean."""

    def __init__(self, period, phase):
        super().__init__("cpu")
        self._costs = itertools.cycle([0.0002 * (1 + period)] + [0.0002] * (period - 1))
        self.cold_s = 0.0
        self.time(None, phase)

    def time(self, call, calls):
        cold_s, self.cold_s = self.cold_s, 0.0
        return cold_s + sum(itertools.islice(self._costs, calls))


def test_a_sample_of_many_calls_gives_the_time_of_one():
    class Steady(Device):
        def time(self, call, calls):
            return 0.00002 * calls

    inputs = types.SimpleNamespace(need_restoring=False, find_changes=lambda thorough=True: [])
    timer = Timer(None, Steady("cpu"), inputs, lambda: 0)
    timer.warm_up(32)
    turn = timer.turn(0.001, 1)
    assert (turn.time_s, turn.calls_per_sample) == (pytest.approx(0.00002), 10)


@pytest.mark.parametrize("rewarming", [1, 3, 32])
@pytest.mark.parametrize("period", [2, 3, 7, 20])
def test_the_mean_is_right_however_many_calls_of_a_turn_are_untimed(monkeypatch, period, rewarming):
    chance = random.Random(0)
    monkeypatch.setattr(random, "SystemRandom", lambda: chance)
    inputs = types.SimpleNamespace(need_restoring=False, find_changes=lambda thorough=True: [])
    means = []
    for phase in range(10):
        device = ScriptedDevice(period, phase)
        timer = Timer(None, device, inputs, lambda: 0)
        timer.warm_up(32)
        turns = []
        for _ in range(24):
            device.cold_s = chance.uniform(0.00005, 0.0003)
            turns.append(timer.turn(turn_seconds(0.0002, rewarming), rewarming))
        means.append(mean_call_s(turns))
    assert statistics.fmean(means) == pytest.approx(0.0004, rel=0.1)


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
print(stopwatch.time(spin, 1), stopwatch.lost_s, stopwatch.last_wall_s)
"""


@pytest.fixture
def busy_cpu():
    """A CPU on which another process runs a busy loop."""
    if sys.platform != "linux":
        pytest.skip("only Linux reports lost time")
    cpu = max(os.sched_getaffinity(0))
    loop = f"import os\nos.sched_setaffinity(0, [{cpu}])\nprint(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", loop], stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            yield cpu
        finally:
            busy.kill()


def test_time_that_a_busy_loop_takes_from_a_call_is_left_out(busy_cpu):
    output = subprocess.check_output([sys.executable, "-c", BESIDE_A_BUSY_LOOP, str(busy_cpu)])
    seconds, lost_s, wall_s = map(float, output.split())
    assert 0.1 <= seconds == pytest.approx(wall_s - lost_s)
    assert lost_s > 0.02


def test_a_worker_threads_wait_for_a_busy_cpu_is_reported(busy_cpu):
    def spin():
        end = time.thread_time() + 0.1
        while time.thread_time() < end:
            pass

    with ThreadPoolExecutor(1) as pool:
        pool.submit(os.sched_setaffinity, 0, [busy_cpu]).result()
        stopwatch = Stopwatch(Device("cpu"))
        stopwatch.open(cpus=len(os.listdir("/proc/self/task")))
        before = stopwatch.thread_times()
        pool.submit(spin).result()
        waited_s = stopwatch.waited_since(before)
        stopwatch.close()
    assert waited_s > 0.02


def test_a_call_that_sleeps_keeps_that_time():
    stopwatch = Stopwatch(Device("cpu"))
    stopwatch.open(cpus=1)
    try:
        assert stopwatch.time(lambda: time.sleep(0.02), 1) >= 0.019
    finally:
        stopwatch.close()
