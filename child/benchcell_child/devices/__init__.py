"""The interface for timing calls and reading memory on any of torch's devices."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable
from time import perf_counter  # bound now, so that a model cannot replace it
from typing import Any

import torch

from ..contract import system
from ..contract.messages import DeviceReport
from ..failures import UnsupportedHere, is_out_of_memory
from ..import_log import library_imports, preloading
from . import cpu_cache


class Device:
    """The CPU. Accelerators subclass this, and raise UnsupportedHere if they are not present."""

    asynchronous = False

    def __init__(self, name: str) -> None:
        self.torch_device = torch.device(name)
        preloaded = preloading.WATCH.preloaded_bytes  # counts as if this child had imported it
        self._idle_bytes = system.peak_memory() - library_imports.SHARED.memory_bytes - preloaded
        self._libraries_at_start = library_imports.others_bytes() - preloaded
        self._flush_bytes = 0  # of the buffer that flushes the caches, which is not the model's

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

    def busy_time(self, call: Callable[[], Any], calls: int) -> float | None:
        """Returns the seconds that an accelerator works for in this many calls, if known."""
        return None

    def cache_flusher(self, threads: int) -> Callable[[], object]:
        """Returns a function that pushes everything out of the device's caches."""
        self._flush_bytes = 2 * cpu_cache.bytes_within_reach(threads)
        # The buffer is read. Writing could bypass the caches, or leave work for the timed call.
        return torch.ones(self._flush_bytes // 4, dtype=torch.float32, device="cpu").sum

    def load_libraries(self, modules: Iterable[torch.nn.Module]) -> None:
        """Loads the device's libraries that a model's first call would, eager or compiled."""

    def reserve_scratch(self, with_backward: bool) -> None:
        """Has the device's libraries take their scratch memory, which is not the model's."""

    def start_watching(self) -> None:
        """Starts to collect what `report` returns."""

    def after_steady_load(self) -> None:
        """Notes the state that this model's calls, one after another, have left the device in."""

    def after_turn(self) -> None:
        """Notes the state that a turn has left the device in."""

    def report(self) -> DeviceReport:
        """Returns the device's identity, and its state since `start_watching`."""
        return DeviceReport()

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
        in_use = system.peak_memory() + system.mapped_data_memory() - self._flush_bytes
        return max(in_use - library_imports.SHARED.memory_bytes - self._idle_bytes, 0)

    def libraries_bytes(self) -> int:
        """Returns the part of `peak_memory` that importing installed libraries has taken."""
        return library_imports.others_bytes() - self._libraries_at_start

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


def has_float64(name: str) -> bool:
    """Returns whether the device with this torch name can compute in float64."""
    return name.partition(":")[0] != "mps"


def open_device(name: str) -> Device:
    """Returns the device with this torch name, such as `cpu` or `cuda:1`."""
    kind = name.partition(":")[0]
    if kind == "cpu":
        return Device(name)
    from .accelerator import Accelerator
    from .cuda import Cuda
    from .xla import Xla

    return {"cuda": Cuda, "xla": Xla}.get(kind, Accelerator)(name)
