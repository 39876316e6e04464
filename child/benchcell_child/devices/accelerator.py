"""Times any accelerator that has a module in torch, such as torch.xpu or torch.mps."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ..failures import UnsupportedHere
from . import Device
from .busy_time import busy_seconds

_LEAST_FLUSH_BYTES = 256 << 20  # what triton.testing.do_bench clears


class Accelerator(Device):
    """A device that is used through the functions of `torch.KIND`."""

    asynchronous = True

    def __init__(self, name: str) -> None:
        kind, _, index = name.partition(":")
        module = getattr(torch, kind, None)
        if module is None or not hasattr(module, "synchronize"):
            raise UnsupportedHere(f"torch {torch.__version__} has no support for the device {kind}")
        self.module: Any = module
        self._synchronize = self.module.synchronize  # bound now, so that a model cannot replace it
        checker = self.module
        if not hasattr(checker, "is_available"):  # older versions have it in torch.backends
            checker = getattr(torch.backends, kind, None)
        if checker is None or not checker.is_available():
            raise UnsupportedHere(
                f"torch {torch.__version__} finds no {kind} device on this machine"
            )
        if index:
            count = self._call_if_present("device_count") or 1
            if int(index) >= count:
                raise UnsupportedHere(f"there is no {name}; the last one is {kind}:{count - 1}")
            self._call_if_present("set_device", int(index))
        super().__init__(name)
        self._kind = kind

    def _call_if_present(self, function: str, *args: Any) -> Any:
        """Calls a function of the device's module. Returns None if the module lacks it."""
        return getattr(self.module, function)(*args) if hasattr(self.module, function) else None

    def name(self) -> str | None:
        return self._call_if_present("get_device_name")  # type: ignore[no-any-return]

    def synchronize(self) -> None:
        self._synchronize()

    def busy_time(self, call: Callable[[], Any], calls: int) -> float | None:
        self.synchronize()
        return busy_seconds(self._kind, lambda: self.time(call, calls))

    def _properties(self) -> Any:
        """Returns torch's description of the device, or None if it has none."""
        index = self._call_if_present("current_device")
        return self._call_if_present("get_device_properties", index)

    def cache_flusher(self, threads: int) -> Callable[[], object]:
        cache_bytes = getattr(self._properties(), "L2_cache_size", 0)
        self._flush_bytes = max(_LEAST_FLUSH_BYTES, 2 * cache_bytes)
        buffer = torch.empty(self._flush_bytes // 4, dtype=torch.int32, device=self.torch_device)

        def flush() -> None:
            buffer.zero_()
            self.synchronize()

        return flush

    def random_states(self) -> list[torch.Tensor]:
        return [self.module.get_rng_state()] if hasattr(self.module, "get_rng_state") else []

    def reset_peak_memory(self) -> None:
        self._call_if_present("empty_cache")  # the other children of the group need the memory
        self._call_if_present("reset_peak_memory_stats")

    def peak_memory(self) -> int | None:
        peak = self._call_if_present("max_memory_allocated")
        return None if peak is None else int(peak) - self._flush_bytes
