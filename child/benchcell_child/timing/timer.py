"""Warm-up, calibration and turns."""

from __future__ import annotations

import time
from collections.abc import Callable
from statistics import median
from typing import Any

from ..contract import system
from ..contract.messages import Quantity, Turn
from ..devices import Device

SAMPLE_S = 0.0002  # long against the clock's cost, short against the scheduler's slice
ASYNC_SAMPLE_S = 0.002  # long against the cost of synchronising a device
WARMUP_LIMIT_S = 5.0
REWARM_S = 0.0005
COLD_CACHE_MATTERS_S = 0.1  # a longer call fills the CPU caches in a negligible part of its time


class Timer:
    def __init__(
        self,
        call: Callable[[], Any],
        device: Device,
        restore: Callable[[], None] | None,
        compilations: Callable[[], int],
        period: int = 1,
    ) -> None:
        self._call, self._device, self._restore = call, device, restore
        self._compilations = compilations
        self._period = period  # calls that differ; a sample holds each equally often
        self._calls = 1
        self.call_s = 0.0
        self.compiling_s = 0.0

    def _whole_periods(self, calls: int) -> int:
        return -(-calls // self._period) * self._period

    def _sample(self, calls: int) -> float:
        """Seconds per call."""
        calls = self._whole_periods(calls)
        if self._restore is None:
            return self._device.time(self._call, calls) / calls
        total = 0.0
        for _ in range(calls):
            self._restore()
            total += self._device.time(self._call, 1)
        return total / calls

    def warm_up(self, calls: int) -> int:
        """Calls at least `calls` times and until the time settles. Returns how many were slow."""
        times: list[float] = []
        while len(times) < calls and (not times or sum(times) < WARMUP_LIMIT_S):
            before = self._compilations()
            seconds = self._sample(1)
            if self._compilations() != before:
                self.compiling_s += seconds * self._period
                continue  # it ends at dynamo's recompile limit, or at the timeout
            times.append(seconds)
            if len(times) == calls and 8 <= calls < 1024 and _speeding_up(times):
                calls *= 2
        self._calibrate(median(times[-3:]))
        return next(i for i, seconds in enumerate(times) if seconds <= 1.25 * self.call_s)

    def _calibrate(self, call_s: float) -> None:
        wanted = ASYNC_SAMPLE_S if self._device.asynchronous else SAMPLE_S
        self.call_s = call_s
        self._calls = self._whole_periods(max(1, round(wanted / max(call_s, 1e-8))))

    def turn(self, seconds: float) -> Turn:
        compilations = self._compilations()
        self._rewarm()
        calls, faults = self._calls, system.page_faults()
        samples: list[float] = []
        deadline = time.perf_counter() + seconds
        while not samples or time.perf_counter() + samples[-1] * calls / 2 < deadline:
            samples.append(self._sample(calls))
        faults = system.page_faults() - faults
        middle = median(samples)
        if not self.call_s / 2 < middle < self.call_s * 2:
            self._calibrate(middle)
        return Turn(
            readings={Quantity.TIME: middle},
            calls_per_sample=calls,
            page_faults_per_call=faults / (calls * len(samples)),
            compiled=self._compilations() != compilations,
        )

    def _rewarm(self) -> None:
        """Other children have had the CPU caches. A large working set needs more than one call."""
        if self.call_s < COLD_CACHE_MATTERS_S:
            least = 2 if self.call_s < COLD_CACHE_MATTERS_S / 10 else 1
            self._sample(max(least, int(REWARM_S / max(self.call_s, 1e-7))))


def _speeding_up(times: list[float]) -> bool:
    quarter = len(times) // 4
    return median(times[-quarter:]) < 0.9 * min(times[-3 * quarter : -2 * quarter])
