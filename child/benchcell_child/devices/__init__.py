"""One small interface over everything that torch can compute on."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

from ..contract import system
from ..failures import UnsupportedHere


class Device:
    """The CPU. Accelerators subclass it, and raise UnsupportedHere when they are absent."""

    asynchronous = False

    def __init__(self, name: str) -> None:
        self.torch_device = torch.device(name)
        self._idle = system.peak_memory()

    def name(self) -> str | None:
        return None

    def shareable(self) -> bool:
        """Whether several processes can hold the device at once."""
        return True

    def synchronize(self) -> None:
        """Returns when all the work that was asked for has been done."""

    def time(self, call: Callable[[], Any], calls: int) -> float:
        repeats = itertools.repeat(None, calls)
        self.synchronize()
        start = time.perf_counter()
        for _ in repeats:
            call()
        self.synchronize()
        return time.perf_counter() - start

    def reset_peak_memory(self) -> None:
        system.reset_peak_memory()

    def peak_memory(self) -> int | None:
        return max(system.peak_memory() - self._idle, 0)

    def require_autocast(self, dtype: torch.dtype) -> None:
        """Where torch cannot autocast, it warns and carries on in float32."""
        try:
            with torch.autocast(self.torch_device.type, dtype):
                square = torch.ones(2, 2, device=self.torch_device)
                works = (square @ square).dtype == dtype
        except RuntimeError:
            works = False
        if not works:
            raise UnsupportedHere(
                f"torch {torch.__version__} cannot autocast to {dtype} on {self.torch_device}"
            )


def open_device(name: str) -> Device:
    kind = name.partition(":")[0]
    if kind == "cpu":
        return Device(name)
    from .accelerator import Accelerator
    from .cuda import Cuda
    from .xla import Xla

    return {"cuda": Cuda, "xla": Xla}.get(kind, Accelerator)(name)
