"""A stand-in accelerator, under the name `meta`: a call only queues work, which a sync performs."""

import os
import time

import torch


class Backend:
    queued_s = 0.0

    def is_available(self):
        return True

    def synchronize(self):
        end, self.queued_s = time.perf_counter() + self.queued_s, 0.0
        while time.perf_counter() < end:
            pass

    def max_memory_allocated(self):
        return 12345

    def get_device_name(self):
        return "stand-in"


torch.meta = Backend()

if os.environ.get("ONE_PROCESS_ONLY"):
    from benchcell_child.devices.accelerator import Accelerator

    Accelerator.shareable = lambda self: False


def queues(seconds):
    def forward(x):
        torch.meta.queued_s += seconds
        return x

    return forward, torch.ones(1)
