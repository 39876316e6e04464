"""Numbers mean what they say. The bounds are wide: precision is measured in benchmarks/."""

import os

import pytest
import torch
from project import codes, variant

from benchcell.machine.cpus import usable_count


@pytest.fixture(scope="module")
def run(shared_project):
    shared_project.write(
        "watcher.py",
        """
        import os, sys, psutil, torch

        def watches(model, inputs):
            def call(x):
                if sys._getframe(3).f_code.co_name == "turn":
                    others = psutil.Process().parent().children()
                    print("stopped", sum(p.status() == "stopped" for p in others))
                    threads = os.listdir("/proc/self/task")
                    sets = [os.sched_getaffinity(int(thread)) for thread in threads]
                    print("pinned", len({min(cpus) for cpus in sets if len(cpus) == 1}))
                return model(x)
            return call
        """,
    )
    slower = variant("slower", "own_fusers.py:slower", seconds=0.002)
    names = ["never_settles", "pure", "denormal", "returns_nothing"]
    lazy = {"model": "lazy_device.py:queues", "shapes": {"seconds": 0.002}, "devices": "meta"}
    lazy |= {"pythonpath": ".", "preload": "lazy_device", "fusers": ["eager", slower]}
    benchmarks = [
        {"model": "zoo.py:spins", "shapes": {"seconds": 0.002}, "fusers": ["eager", slower]},
        {"model": "zoo.py:slow_start", "shapes": {"calls": 20, "slow": 0.02, "fast": 0.001}},
        *({"model": f"zoo.py:{name}"} for name in names),
        {"model": "zoo.py:mutates", "fusers": ["eager", "own_fusers.py:faithful"]},
        {"model": "zoo.py:chain", "threads": usable_count() + 1},
        {"model": "mlp", "threads": [1, 2], "fusers": ["eager", "jit", "watcher.py:watches"]},
        lazy,
        {**lazy, "name": "exclusive", "env": {"ONE_PROCESS_ONLY": 1}},
    ]
    manifest = {"fusers": "eager", "budget": 0, "benchmarks": benchmarks}
    return shared_project.run(manifest, quick=False)


def test_a_call_that_spins_reads_as_long_as_it_spins(run):
    assert 0.002 <= run["spins/seconds=0.002/eager"]["time_s"] < 0.003


def test_the_speedup_is_the_baselines_time_over_the_cells(run):
    assert 0.35 < run["spins/seconds=0.002/slower"]["speedup"] < 0.7


def test_an_asynchronous_device_gives_the_whole_time_and_its_own_peak(run):
    record = run["queues/seconds=0.002/eager/device=meta"]
    assert 0.002 <= record["time_s"] < 0.003
    assert (record["peak_memory_bytes"], record["machine"]["accelerator"]) == (12345, "stand-in")


def test_a_device_that_admits_one_process_runs_one_child_at_a_time(run):
    assert codes(run["queues/seconds=0.002/slower/device=meta"]) == set()
    record = run["exclusive/seconds=0.002/slower/device=meta"]
    assert (codes(record), len(record["processes"])) == ({"not-interleaved"}, 5)
    assert 0.35 < record["speedup"] < 0.7


def test_a_slow_start_is_waited_out_in_every_process(run):
    record = run["slow_start/calls=20,fast=0.001,slow=0.02/eager"]
    assert record["time_s"] < 0.002
    assert all(min(process["samples_s"]) < 0.002 for process in record["processes"])


def test_a_model_that_never_settles_is_unstable(run):
    assert "unstable" in [warning["code"] for warning in run["never_settles/-/eager"]["warnings"]]


@pytest.mark.parametrize(
    ("cell", "warnings"),
    [
        ("mutates/-/eager", {"mutates-inputs"}),
        ("mutates/-/own_fusers.py:faithful", {"mutates-inputs"}),
        ("pure/-/eager", set()),
        ("denormal/-/eager", {"denormals"}),
        ("returns_nothing/-/eager", {"no-output"}),
        (f"chain/-/eager/threads={usable_count() + 1}", {"oversubscribed"}),
    ],
)
def test_a_number_that_needs_care_comes_with_its_warning(run, cell, warnings):
    assert (run[cell]["status"], codes(run[cell])) == ("ok", warnings)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="no pinning here")
@pytest.mark.parametrize("threads", [1, 2])
def test_in_a_turn_the_others_are_frozen_and_each_thread_has_a_cpu(run, threads):
    log = run.log("mlp/-/watcher.py:watches" + "/threads=2" * (threads == 2))
    seen = {line for line in log.splitlines() if line.startswith(("stopped", "pinned"))}
    assert seen == {"stopped 2", f"pinned {min(threads, len(os.sched_getaffinity(0)))}"}


def test_a_small_model_after_a_large_one_has_its_own_peak(project):
    benchmark = {"model": "zoo.py:holds", "shapes": {"mb": [2000, 20]}, "check": False}
    large, small = project.run({"fusers": "eager", "benchmarks": benchmark}).records
    assert 2000e6 < large["peak_memory_bytes"] < 2030e6
    assert 19e6 < small["peak_memory_bytes"] < 30e6


def test_the_steady_allocator_keeps_freed_memory_and_the_system_one_need_not(project):
    project.write(
        "churn.py",
        """
        import ctypes, torch
        libc = ctypes.CDLL(None)
        libc.malloc.restype = ctypes.c_void_p

        def net():
            def forward(x):
                blocks = [ctypes.c_void_p(libc.malloc(100_000)) for _ in range(400)]
                for block in blocks:
                    ctypes.memset(block, 1, 100_000)
                for block in blocks:
                    libc.free(block)
                return x
            return forward, torch.ones(1)
        """,
    )
    both = [{"model": "churn.py:net", "name": a, "allocator": a} for a in ("steady", "system")]
    steady, system = project.run({"fusers": "eager", "benchmarks": both}).records
    assert (steady["allocator"], system["allocator"]) == ("steady", "system")
    assert steady["processes"][0]["page_faults_per_call"] < 10
    assert system["processes"][0]["page_faults_per_call"] > 100


def test_page_faults_that_split_the_processes_are_a_warning_under_system(project):
    project.write(
        "split.py",
        """
        import mmap, pathlib, torch

        def net():
            first = not pathlib.Path("built").exists()
            pathlib.Path("built").touch()
            return (lambda x: (first and mmap.mmap(-1, 1 << 20).write(bytes(1 << 20)), x)[1]), torch.ones(1)
        """,  # noqa: E501
    )
    manifest = {"fusers": "eager", "allocator": "system", "benchmarks": {"model": "split.py:net"}}
    assert codes(project.run(manifest, quick=False).records[0]) == {"page-faults"}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_runs_from_a_forked_template(project):
    manifest = {"devices": "cuda", "benchmarks": {"model": "mlp", "modes": ["eval", "train"]}}
    for record in project.run(manifest).records:
        assert (record["status"], record["launch"]) == ("ok", "fork")
        assert record["peak_memory_bytes"] > 3 * 256 * 256 * 4
