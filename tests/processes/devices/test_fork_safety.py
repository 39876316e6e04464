"""A template answers questions about the GPUs without starting CUDA, so that it can still fork."""

import subprocess
import sys

# Gives a CPU build of torch the bindings of a CUDA build. As the real driver does, they start a
# thread when they are first used.
SCRIPT = """
import os, threading, time, types, torch
from benchcell_child.startup.fork_safety import without_starting_cuda

def start_driver():
    if threading.active_count() == 1:
        threading.Thread(target=time.sleep, args=(600,), daemon=True).start()

def count():
    start_driver()
    return 2

def properties(index):
    start_driver()
    return types.SimpleNamespace(name=f"GPU {index}", major=9, minor=index, uuid=object())

torch._C._cuda_getDeviceCount, torch._C._cuda_getDevice = count, lambda: count() * 0
torch.cuda._lazy_init, torch.cuda._get_device_properties = start_driver, properties
torch.cuda._device_count_nvml = count

def answers():
    cuda = torch.cuda
    capabilities = cuda.get_device_capability(), cuda.get_device_capability(1)
    return cuda.is_available(), cuda.device_count(), capabilities, cuda.get_device_name(1)

variables = dict(os.environ)
with without_starting_cuda():
    in_the_template = answers()
assert threading.active_count() == 1 and os.environ == variables
assert in_the_template == answers() == (True, 2, ((9, 0), (9, 1)), "GPU 1")
assert threading.active_count() == 2  # a child asks the driver itself
"""


def test_a_template_gets_true_answers_and_keeps_one_thread(monkeypatch):
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
