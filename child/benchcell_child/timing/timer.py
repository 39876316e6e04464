"""Warms a call up, and times it in turns."""

from __future__ import annotations

from collections.abc import Callable
from statistics import median
from time import perf_counter  # bound now, so that a model cannot replace it
from typing import Any

from ..calls.inputs import Inputs
from ..contract import system
from ..contract.messages import Quantity, Turn
from ..devices import Device

# A sample is the mean time of several calls in a row. It lasts about this long: much longer than
# reading the clock takes, and much shorter than the scheduler's time slice.
SAMPLE_S = 0.0002
ASYNC_SAMPLE_S = 0.002  # on an accelerator, much longer than synchronising it takes
WARMUP_LIMIT_S = 5.0
REWARM_S = 0.0005
COLD_CACHE_MATTERS_S = 0.1  # a longer call fills the CPU caches in a negligible part of its time


class Timer:
    def __init__(
        self,
        call: Callable[[], Any],
        device: Device,
        inputs: Inputs,
        compilations: Callable[[], int],
        period: int = 1,
    ) -> None:
        """`period` is the number of input sets that `call` cycles through."""
        self._call, self._device, self._inputs = call, device, inputs
        self._compilations = compilations
        self._period = period
        self._calls_per_sample = 1
        self.call_s = 0.0
        self.compiling_s = 0.0  # spent in warm-up calls that compiled something

    def _whole_periods(self, calls: int) -> int:
        return -(-calls // self._period) * self._period

    def sample(self, calls: int) -> float:
        """Makes at least this many calls, and returns the mean seconds a call."""
        calls = self._whole_periods(calls)
        if not self._inputs.need_restoring:
            return self._device.time(self._call, calls) / calls
        total = 0.0
        for _ in range(calls):
            self._inputs.restore()
            total += self._device.time(self._call, 1)
        return total / calls

    def warm_up(self, calls: int) -> int:
        """Calls at least `calls` times and until the time settles. Returns how many were slow."""
        times: list[float] = []
        while len(times) < calls and (not times or sum(times) < WARMUP_LIMIT_S):
            before = self._compilations()
            seconds = self.sample(1)
            self._inputs.find_changes(thorough=False)
            if self._compilations() != before:
                self.compiling_s += seconds * self._period
                continue  # this ends at dynamo's recompile limit, or at the timeout
            times.append(seconds)
            if len(times) == calls and 8 <= calls < 1024 and _speeding_up(times):
                calls *= 2
        self._inputs.find_changes()
        self._calibrate(median(times[-3:]))
        return next(i for i, seconds in enumerate(times) if seconds <= 1.25 * self.call_s)

    def _calibrate(self, call_s: float) -> None:
        wanted = ASYNC_SAMPLE_S if self._device.asynchronous else SAMPLE_S
        self.call_s = call_s
        self._calls_per_sample = self._whole_periods(max(1, round(wanted / max(call_s, 1e-8))))

    def turn(self, seconds: float) -> Turn:
        """Takes samples for about this long, and reports their median."""
        turn = self._try_turn(seconds)
        while self._inputs.find_changes(thorough=False):  # its later calls saw other inputs
            turn = self._try_turn(seconds)
        return turn

    def _try_turn(self, seconds: float) -> Turn:
        compilations = self._compilations()
        self._rewarm()
        calls, faults = self._calls_per_sample, system.page_faults()
        samples: list[float] = []
        start = perf_counter()
        while not samples or perf_counter() + samples[-1] * calls / 2 < start + seconds:
            samples.append(self.sample(calls))
        end = perf_counter()
        faults = system.page_faults() - faults
        middle = median(samples)
        if not self.call_s / 2 < middle < self.call_s * 2:
            self._calibrate(middle)
        return Turn(
            readings={Quantity.TIME: middle},
            started_at=start,
            ended_at=end,
            calls_per_sample=calls,
            page_faults_per_call=faults / (calls * len(samples)),
            compiled=self._compilations() != compilations,
        )

    def _rewarm(self) -> None:
        """Makes untimed calls to refill the CPU caches, which the other children have used."""
        if self.call_s < COLD_CACHE_MATTERS_S:
            # A large working set needs more than one call.
            fewest = 2 if self.call_s < COLD_CACHE_MATTERS_S / 10 else 1
            self.sample(max(fewest, int(REWARM_S / max(self.call_s, 1e-7))))


def _speeding_up(times: list[float]) -> bool:
    """Whether the last quarter of the calls was clearly faster than the second quarter."""
    quarter = len(times) // 4
    return median(times[-quarter:]) < 0.9 * min(times[-3 * quarter : -2 * quarter])
