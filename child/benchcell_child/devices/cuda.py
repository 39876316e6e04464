"""Times CUDA and ROCm devices, with events."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable
from typing import Any

from .accelerator import Accelerator

_ATTRIBUTE_COMPUTE_MODE = 20  # CU_DEVICE_ATTRIBUTE_COMPUTE_MODE; mode 0 allows sharing


class Cuda(Accelerator):
    """An NVIDIA or AMD GPU."""

    def shareable(self) -> bool:
        try:
            driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            return True
        mode, index = ctypes.c_int(0), self.module.current_device()
        driver.cuDeviceGetAttribute(ctypes.byref(mode), _ATTRIBUTE_COMPUTE_MODE, index)
        return mode.value == 0

    def time(self, call: Callable[[], Any], calls: int) -> float:
        start, end = (self.module.Event(enable_timing=True) for _ in range(2))
        self.synchronize()
        start.record()
        for _ in itertools.repeat(None, calls):
            call()
        self.synchronize()  # an event alone would miss work on the model's other streams
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000
