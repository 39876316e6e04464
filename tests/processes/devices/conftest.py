"""The simulated GPU, with virtual time."""

import pytest
from gpu_fixtures import sim

from benchcell_child import devices
from benchcell_child.devices import cuda
from benchcell_child.timing import accelerators, timer


@pytest.fixture
def gpu(monkeypatch, tmp_path):
    gpu = sim.Gpu(sim.VirtualTime(), tmp_path)
    gpu.nvml = sim.install(gpu, monkeypatch.setattr)
    for module in (devices, cuda, accelerators, timer):
        monkeypatch.setattr(module, "perf_counter", gpu.clock.now)
    return gpu


@pytest.fixture
def device(gpu):
    return devices.open_device("cuda")
