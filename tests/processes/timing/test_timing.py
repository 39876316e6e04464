"""Times, memory figures and warnings from real children.

A busy machine can only make a call slower, so times are checked from below. How close they come to
the truth is measured by the scripts in benchmarks/.
"""

import os

import pytest
from project import codes, variant

from benchcell.processes.machine.cpus import usable_count

WATCHER = """
import os, time, psutil, torch
from timed_turn import in_a_timed_turn

def stopped_siblings():
    return sum(p.status() == "stopped" for p in psutil.Process().parent().children())

def watches(model, inputs):
    reported = []

    def call(x):
        if not reported and in_a_timed_turn():
            reported.append(True)
            deadline = time.monotonic() + 60
            if torch.get_num_threads() > 1:  # a child with one thread just waits on its pipe
                while stopped_siblings() < 2 and time.monotonic() < deadline:
                    time.sleep(0.001)  # a process stops only when it next gets a CPU
                print("stopped", stopped_siblings())
            threads = os.listdir("/proc/self/task")
            sets = [os.sched_getaffinity(int(thread)) for thread in threads]
            print("pinned", len({min(cpus) for cpus in sets if len(cpus) == 1}))
        return model(x)
    return call
"""
# It adds 2 ms to each call, which is a hundred times the call of the models that it is used with.
SLOWER = variant("slower", "own_fusers.py:slower", seconds=0.002)
CALL_S = 0.00002


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write("watcher.py", WATCHER)
    benchmarks = [
        *({"model": f"zoo.py:{name}"} for name in ["pure", "denormal", "returns_nothing"]),
        {"model": "zoo.py:mutates", "fusers": ["eager", "own_fusers.py:faithful"]},
        {"model": "zoo.py:chain", "threads": usable_count() + 1},
        {"model": "mlp", "threads": [1, 2], "fusers": ["eager", "jit", "watcher.py:watches"]},
    ]
    return shared_project.run({"fusers": "eager", "benchmarks": benchmarks})


def test_each_cell_has_at_least_its_own_work_and_the_times_agree_with_the_speedup(project):
    benchmark = {"model": "zoo.py:spins", "shapes": {"seconds": CALL_S}}
    manifest = {"fusers": ["eager", SLOWER], "budget": 0, "benchmarks": benchmark}
    eager, slower = project.run(manifest, quick=False).records
    assert eager["time_s"] >= CALL_S
    assert min(min(process["samples_s"]) for process in slower["processes"]) >= 0.002
    assert eager["time_s"] / slower["time_s"] == pytest.approx(slower["speedup"])


def test_a_slow_start_is_waited_out_in_every_process(project):
    benchmark = {"model": "zoo.py:slow_start", "shapes": {"calls": 20}}
    (record,) = project.run({"fusers": "eager", "benchmarks": benchmark}, quick=False).records
    assert (record["status"], record["reason"], len(record["processes"])) == ("ok", None, 5)


@pytest.mark.parametrize(
    ("cell", "warnings"),
    [
        ("mutates/-/eager", {"mutates-inputs"}),
        ("mutates/-/own_fusers.py:faithful", {"mutates-inputs"}),
        ("pure/-/eager", set()),
        ("denormal/-/eager", {"denormals"}),
        ("returns_nothing/-/eager", set()),
        (f"chain/-/eager/threads={usable_count() + 1}", {"oversubscribed"}),
    ],
)
def test_a_number_that_needs_care_comes_with_its_warning(run, cell, warnings):
    assert (run[cell]["status"], codes(run[cell])) == ("ok", warnings)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="no pinning here")
@pytest.mark.parametrize("threads", [1, 2])
def test_in_a_turn_the_other_threads_are_frozen_and_each_of_ours_has_a_cpu(run, threads):
    axis = "" if threads == 1 else f"/threads={threads}"
    log = run.log(f"mlp/-/watcher.py:watches{axis}")
    seen = {line for line in log.splitlines() if line.startswith(("stopped", "pinned"))}
    pinned = f"pinned {min(threads, len(os.sched_getaffinity(0)))}"
    assert seen == ({pinned} if threads == 1 else {pinned, "stopped 2"})


def test_a_small_model_after_a_large_one_has_its_own_peak(project):
    benchmark = {"model": "zoo.py:holds", "shapes": {"mb": [200, 20]}, "check": False}
    large, small = project.run({"fusers": "eager", "benchmarks": benchmark}).records
    assert 200e6 < large["peak_memory_bytes"] < 230e6
    assert 19e6 < small["peak_memory_bytes"] < 30e6


def test_page_faults_that_differ_between_processes_are_a_warning_with_the_system_allocator(project):
    project.write(
        "split.py",
        """
        import mmap, pathlib, torch

        def net():
            first = not pathlib.Path("built").exists()
            pathlib.Path("built").touch()

            def forward(x):
                if first:
                    mmap.mmap(-1, 1 << 20).write(bytes(1 << 20))
                return x
            return forward, torch.ones(1)
        """,
    )
    manifest = {"fusers": "eager", "allocator": "system", "benchmarks": {"model": "split.py:net"}}
    warnings = project.run(manifest, quick=False).records[0]["warnings"]
    assert "page-faults" in [warning["code"] for warning in warnings]
