"""The interface for timing calls and reading memory on any of torch's devices."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from time import perf_counter  # bound now, so that a model cannot replace it
from typing import Any

import torch

from ..contract import system
from ..failures import UnsupportedHere, is_out_of_memory
from ..import_log import library_imports


class Device:
    """The CPU. Accelerators subclass this, and raise UnsupportedHere if they are not present."""

    asynchronous = False

    def __init__(self, name: str) -> None:
        self.torch_device = torch.device(name)
        self._idle_bytes = system.peak_memory() - library_imports.total().memory_bytes

    def name(self) -> str | None:
        """Returns the accelerator's product name, or None for the CPU."""
        return None

    def evidence(self) -> dict[str, Any]:
        """Returns the device's settings that change what a time means, for the record."""
        return {}

    def shareable(self) -> bool:
        """Returns whether several processes can use the device at once."""
        return True

    def synchronize(self) -> None:
        """Waits until all queued work has been done."""

    def time(self, call: Callable[[], Any], calls: int) -> float:
        """Returns the seconds that this many calls take, including the work that they queue."""
        repeats = itertools.repeat(None, calls)
        self.synchronize()
        start = perf_counter()
        for _ in repeats:
            call()
        self.synchronize()
        return perf_counter() - start

    def random_states(self) -> list[torch.Tensor]:
        """Returns the state of the device's own random number generator, if it has one."""
        return []

    def watch_for_tf32(self) -> contextlib.AbstractContextManager[Callable[[], bool]]:
        """Gives a function that says whether the block ran an operator that may round to TF32."""
        return contextlib.nullcontext(lambda: False)

    def reset_peak_memory(self) -> None:
        system.reset_peak_memory()

    def peak_memory(self) -> int | None:
        """Returns the peak bytes in use since the last reset, or None if that is not known."""
        in_use = system.peak_memory() + system.mapped_data_memory()
        return max(in_use - library_imports.total().memory_bytes - self._idle_bytes, 0)

    def require_autocast(self, dtype: torch.dtype) -> None:
        """Raises UnsupportedHere unless autocast to this dtype works on the device.

        Torch itself would only warn and compute in float32, which would mislabel the time.
        """
        square = torch.ones(2, 2, device=self.torch_device)
        try:
            with torch.autocast(self.torch_device.type, dtype):
                works = (square @ square).dtype == dtype
        except RuntimeError as error:
            if is_out_of_memory(error):
                raise
            works = False
        if not works:
            raise UnsupportedHere(
                f"torch {torch.__version__} cannot autocast to {dtype} on {self.torch_device}"
            )


def open_device(name: str) -> Device:
    """Returns the device with this torch name, such as `cpu` or `cuda:1`."""
    kind = name.partition(":")[0]
    if kind == "cpu":
        return Device(name)
    from .accelerator import Accelerator
    from .cuda import Cuda
    from .xla import Xla

    return {"cuda": Cuda, "xla": Xla}.get(kind, Accelerator)(name)
