"""A stand-in accelerator called `meta`. A call only queues work, and synchronising performs it.

Several processes can share `meta`, but only one at a time can use `meta:1`.
"""

import time

import torch

from benchcell_child.devices.accelerator import Accelerator


class Backend:
    """The functions that benchcell looks for in a module such as torch.xpu."""

    queued_s = 0.0

    def is_available(self):
        return True

    def device_count(self):
        return 2

    def synchronize(self):
        end, self.queued_s = time.perf_counter() + self.queued_s, 0.0
        while time.perf_counter() < end:
            pass

    def max_memory_allocated(self):
        return 12345

    def get_device_name(self):
        return "stand-in"


torch.meta = Backend()
Accelerator.shareable = lambda device: device.torch_device.index != 1


def queues(seconds):
    def forward(x):
        torch.meta.queued_s += seconds
        return x

    return forward, torch.ones(1)
