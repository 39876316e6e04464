"""Times XLA devices. Their tensors are lazy: a call only records work until `mark_step`."""

from __future__ import annotations

import importlib
import importlib.util
import os
from collections.abc import Callable
from typing import Any

from ..failures import UnsupportedHere
from . import Device


class Xla(Device):
    """A TPU, or XLA's CPU runtime."""

    asynchronous = True

    def __init__(self, name: str) -> None:
        if importlib.util.find_spec("torch_xla") is None:
            raise UnsupportedHere("torch_xla is not installed (pip install torch-xla)")
        # Without this variable, torch_xla looks for a TPU, and may query a metadata server.
        self._runtime = os.environ.get("PJRT_DEVICE", "")
        if not self._runtime:
            raise UnsupportedHere("PJRT_DEVICE is not set; set it to CPU or TPU under `env`")
        self._xla = importlib.import_module("torch_xla.core.xla_model")
        super().__init__(name)

    def name(self) -> str | None:
        return f"XLA on {self._runtime}"

    def shareable(self) -> bool:
        return self._runtime.upper() == "CPU"

    def synchronize(self) -> None:
        self._xla.mark_step()
        self._xla.wait_device_ops()  # torch_xla.sync(wait=True) returns with work still queued

    def time(self, call: Callable[[], Any], calls: int) -> float:
        def step() -> None:
            output = call()  # only tensors that are still referenced at `mark_step` get computed
            self._xla.mark_step()
            del output

        return super().time(step, calls)

    def cache_flusher(self, threads: int) -> Callable[[], object]:
        raise UnsupportedHere("the caches of an XLA device cannot be flushed; use `cache: warm`")

    def peak_memory(self) -> int | None:
        try:
            return int(self._xla.get_memory_info(self.torch_device)["peak_bytes_used"])
        except (RuntimeError, KeyError):  # the CPU runtime does not track its peak
            return None
