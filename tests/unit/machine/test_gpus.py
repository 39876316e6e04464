"""Every way of naming one GPU leads to one lock."""

import pytest

from benchcell.machine import gpus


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
