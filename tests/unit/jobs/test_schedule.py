"""Which groups run side by side, and on which cores and GPUs."""

import os
import subprocess
from dataclasses import replace

import pytest
from fake_runner import group_of

from benchcell.execute.jobs.resources import Device, Resources, most_jobs
from benchcell.execute.jobs.schedule import Schedule
from benchcell.processes.machine.gpus import alike_gpus

GB = 10**9
FOUR_CORES = Resources(cores=((0, 4), (1, 5), (2, 6), (3, 7)), free_bytes=16 * GB)
TWO_GPUS = replace(FOUR_CORES, gpus=(Device("first"), Device("second", visible="1")))


def group(benchmark="net", **workload):
    (member,) = group_of("eager").members
    cell = replace(
        member.cell, benchmark=benchmark, workload=replace(member.cell.workload, **workload)
    )
    return replace(group_of(), members=(replace(member, cell=cell),))


def start_all(schedule):
    return list(iter(schedule.start_next, None))


@pytest.mark.parametrize("jobs", [2, 3, 4])
def test_groups_never_share_a_physical_core_and_each_runs_once(jobs):
    groups = [group(threads=threads) for threads in (1, 3, 1, 2, 2, 3, *[1] * 8)]
    schedule = Schedule(groups, jobs, FOUR_CORES)
    running, finished, most_at_once = [], [], 0
    while running := running + start_all(schedule):
        cores = [core for placement in running for core in placement.cores]
        assert len(cores) == len(set(cores))
        for placement in running:
            assert len(placement.cores) >= placement.group.members[0].cell.workload.threads
        most_at_once = max(most_at_once, len(running))
        finished.append(running.pop(0))
        schedule.finish(finished[-1])
    assert sorted(id(placement.group) for placement in finished) == sorted(map(id, groups))
    assert (most_at_once, schedule.alone) == (jobs, [])


def test_a_group_that_needs_every_core_runs_alone():
    small, large = group(), group(threads=4)
    schedule = Schedule([large, small], 2, FOUR_CORES)
    assert [placement.group for placement in start_all(schedule)] == [small]
    assert schedule.alone == [large]


def test_each_group_has_a_gpu_to_itself():
    schedule = Schedule([group(device="cuda") for _ in range(3)], 4, TWO_GPUS)
    first, second = start_all(schedule)
    assert (first.visible_gpu, second.visible_gpu) == (None, "1")
    schedule.finish(second)
    assert [placement.visible_gpu for placement in start_all(schedule)] == ["1"]


def test_a_benchmark_whose_groups_keep_failing_in_jobs_is_not_measured_twice_throughout():
    groups = [group("shy") for _ in range(5)]
    schedule = Schedule([*groups, group("other")], 2, FOUR_CORES)
    for placement in start_all(schedule):
        schedule.set_aside(placement)
    assert [one.group.members[0].cell.benchmark for one in start_all(schedule)] == ["other"]
    assert schedule.alone == groups


@pytest.mark.parametrize(
    ("workload", "resources", "count", "reason"),
    [
        ({}, FOUR_CORES, 4, "4 physical cores"),
        ({"threads": 2}, FOUR_CORES, 2, "a core for each thread"),
        ({"device": "cuda"}, TWO_GPUS, 2, "its device to itself"),
        ({"device": "xpu"}, FOUR_CORES, 1, "its device to itself"),
        ({}, replace(FOUR_CORES, free_bytes=3 * GB), 3, "of memory is free"),
        ({}, replace(FOUR_CORES, cores=()), 1, "cannot be pinned"),
    ],
)
def test_the_number_of_jobs_is_limited_by_what_is_scarcest(workload, resources, count, reason):
    found, why = most_jobs([group(**workload) for _ in range(8)], resources)
    assert found == count and reason in why


@pytest.mark.parametrize(
    ("models", "visible", "entries"),
    [
        (["H100, Disabled"] * 3, None, ["0", "1", "2"]),
        (["H100, Disabled"] * 3, "2,GPU-0,7,1", ["2", "GPU-0"]),
        (["H100, Disabled", "T4, [N/A]"], None, []),
        (["H100, Enabled"] * 2, None, []),
    ],
)
def test_only_whole_gpus_of_one_model_stand_for_each_other(monkeypatch, models, visible, entries):
    listing = "".join(f"GPU-{number}, {model}\n" for number, model in enumerate(models))
    answer = subprocess.CompletedProcess([], 0, listing)
    monkeypatch.setattr(subprocess, "run", lambda *words, **options: answer)
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": visible} if visible else {})
    assert alike_gpus() == entries
