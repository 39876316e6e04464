"""Every way of naming one GPU leads to one lock."""

import uuid

import pytest

from benchcell.processes.machine import cpus, gpus
from benchcell.processes.machine.launch_context import LaunchContext


@pytest.mark.parametrize(
    ("reachable", "visible", "device", "name"),
    [
        (["GPU-aa", "GPU-bb"], "", "cuda", "cuda-GPU-aa"),
        (["GPU-aa", "GPU-bb"], "", "cuda:1", "cuda-GPU-bb"),
        (["GPU-aa", "GPU-bb"], "1,0", "cuda", "cuda-GPU-bb"),
        (["GPU-aa", "GPU-bb"], "GPU-b", "cuda", "cuda-GPU-bb"),
        (["GPU-bb"], "0", "cuda", "cuda-GPU-bb"),  # a Slurm job that was given the second GPU
        (["GPU-aa"], "MIG-cc", "cuda", "cuda-MIG-cc"),
        ([], "3", "cuda", "cuda-3"),
        (["GPU-aa"], "3", "xpu:1", "xpu-1"),
    ],
)
def test_a_gpu_is_named_by_its_uuid(monkeypatch, reachable, visible, device, name):
    monkeypatch.setattr(gpus, "_uuids", lambda: reachable)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert gpus.physical_name(device) == name


def test_a_machine_without_nvidia_smi_has_no_uuids(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpus._uuids.__wrapped__() == []


@pytest.mark.parametrize(
    ("device", "inherited", "env", "is_same_gpu"),
    [
        ("cuda:1", "", {}, True),
        ("cuda", "1", {}, True),
        ("cuda", "0", {"CUDA_VISIBLE_DEVICES": "1"}, True),
        ("cuda", "1", {"CUDA_VISIBLE_DEVICES": "0"}, False),
    ],
)
def test_a_run_waits_only_for_its_own_gpu(monkeypatch, device, inherited, env, is_same_gpu):
    reachable = [f"GPU-{uuid.uuid4()}" for _ in range(2)]
    monkeypatch.setattr(gpus, "_uuids", lambda: reachable)
    monkeypatch.setattr(cpus, "_LONGEST_DEVICE_WAIT_S", 0.05)
    monkeypatch.setattr(cpus.Cpus, "_try_to_lock", lambda *_: [0])
    notices = []
    one = cpus.Cpus(print, LaunchContext(variables={"CUDA_VISIBLE_DEVICES": reachable[1]}))
    other = cpus.Cpus(notices.append, LaunchContext(variables={"CUDA_VISIBLE_DEVICES": inherited}))
    with one.reserve([("cuda", {})]), other.reserve([(device, env)]), other.claim(1) as (_, own):
        assert (own, bool(notices)) == (not is_same_gpu, is_same_gpu)
    with other.reserve([(device, env)]), other.claim(1) as (_, own):
        assert own
