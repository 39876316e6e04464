"""Watches an NVIDIA GPU's clocks and its other users, if `nvidia-ml-py` is installed."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections import Counter
from statistics import median_low
from typing import Any

from ..contract.messages import DeviceReport

# The bits of nvmlClocksThrottleReasons that mean that the GPU cannot keep its clock up. The others
# say that it is idle, or that an administrator has chosen the clock.
_THROTTLE_REASONS = {
    0x04: "its power limit",
    0x08: "a hardware slowdown",
    0x20: "its temperature",
    0x40: "its temperature",
    0x80: "its power supply",
}
_THROTTLED_SHARE = 0.25  # of the turns' readings; a reason that shows in fewer is not reported
_SM_CLOCK, _MEMORY_CLOCK = 1, 2  # values of nvmlClockType_t


class GpuWatch:
    """Collects readings of one GPU. A value that NVML does not give is left out."""

    def __init__(self, uuid: str | None) -> None:
        """`uuid` is None for a torch that is too old to give it."""
        self._uuid = uuid
        self._clocks_mhz: list[int] = []
        self._throttled: Counter[str] = Counter()
        self._readings = 0
        self._clock_under_load_mhz: int | None = None
        self._throttled_under_load: set[str] = set()

    @functools.cached_property
    def _connection(self) -> tuple[Any, Any] | None:
        """NVML's module and its handle of the GPU, if it is installed and knows the GPU."""
        with contextlib.suppress(Exception):
            nvml = importlib.import_module("pynvml")
            nvml.nvmlInit()
            if self._uuid:
                return nvml, nvml.nvmlDeviceGetHandleByUUID(self._uuid)
            if nvml.nvmlDeviceGetCount() == 1:
                return nvml, nvml.nvmlDeviceGetHandleByIndex(0)
        return None

    def connect(self) -> None:
        """Starts NVML, which can take long enough for a busy GPU to go idle."""
        self._ask("nvmlDeviceGetUUID")

    def _ask(self, function: str, *args: Any) -> Any:
        """Calls one of NVML's functions for this GPU. Returns None if there is no answer."""
        if self._connection is None:
            return None
        nvml, handle = self._connection
        if function.startswith("nvmlDevice"):
            args = (handle, *args)
        try:
            answer = getattr(nvml, function)(*args)
        except Exception:  # bindings that do not match the driver raise more than NVMLError
            return None
        return answer.decode() if isinstance(answer, bytes) else answer

    def _throttle_reasons(self) -> set[str]:
        bits = self._ask("nvmlDeviceGetCurrentClocksThrottleReasons") or 0
        return {text for bit, text in _THROTTLE_REASONS.items() if bits & bit}

    def read_under_load(self) -> None:
        """Notes the state in which this model alone has left the GPU.

        Turns are short, so in them a model that needs much power can borrow its siblings' clock.
        """
        self._clock_under_load_mhz = self._ask("nvmlDeviceGetClockInfo", _SM_CLOCK)
        self._throttled_under_load = self._throttle_reasons()

    def read(self) -> None:
        """Notes the clock, and what holds it down. Call it straight after a turn."""
        self._readings += 1
        if mhz := self._ask("nvmlDeviceGetClockInfo", _SM_CLOCK):
            self._clocks_mhz.append(mhz)
        self._throttled.update(self._throttle_reasons())

    def report(self) -> DeviceReport:
        clocks = {
            "sm": median_low(self._clocks_mhz) if self._clocks_mhz else None,
            "sm_under_load": self._clock_under_load_mhz,
            "sm_limit": self._ask("nvmlDeviceGetMaxClockInfo", _SM_CLOCK),
            "memory": self._ask("nvmlDeviceGetClockInfo", _MEMORY_CLOCK),
        }
        fewest = _THROTTLED_SHARE * self._readings
        in_turns = {reason for reason, count in self._throttled.items() if count >= fewest}
        processes = self._ask("nvmlDeviceGetComputeRunningProcesses")
        if processes is not None:  # a desktop or a browser has only a graphics context
            computing = {process.pid for process in processes}
            drawing = self._ask("nvmlDeviceGetGraphicsRunningProcesses") or ()
            processes = [*processes, *(one for one in drawing if one.pid not in computing)]
        return DeviceReport(
            uuid=self._uuid or self._ask("nvmlDeviceGetUUID"),
            driver=self._ask("nvmlSystemGetDriverVersion"),
            clocks_mhz={name: mhz for name, mhz in clocks.items() if mhz},
            throttled_by=tuple(sorted(in_turns | self._throttled_under_load)),
            processes=None if processes is None else len(processes),
        )
