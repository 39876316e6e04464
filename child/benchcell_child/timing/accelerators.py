"""What timing on an accelerator adds: waiting for its clock to settle, and its busy time."""

from __future__ import annotations

import math
from statistics import median
from time import perf_counter  # bound now, so that a model cannot replace it

from ..devices import Device
from .timer import ASYNC_SAMPLE_S, Timer

# An idle GPU lowers its clock, and one under load may lower it again to stay within its power
# limit. So it is kept busy until the time is the same at both ends of this many windows.
_WINDOW_S, _STEADY_WINDOWS, _STEADY_SHARE = 0.04, 4, 0.02
_LONGEST_SETTLING_S = 1.0
_BUSY_SAMPLES, _BUSY_SAMPLING_S = 9, 1.0
_MOST_PROFILED_CALLS = 32  # in one sample; the profiler is slow to list many kernels


def settle_clock(timer: Timer, device: Device) -> None:
    """Starts to watch the device, and makes calls until their time has stopped changing."""
    device.start_watching()
    _keep_busy_until_steady(timer)
    device.after_steady_load()


def _keep_busy_until_steady(timer: Timer) -> None:
    if timer.call_s * _STEADY_WINDOWS > _LONGEST_SETTLING_S:
        return  # warming up has kept the device busy for longer than that
    windows: list[float] = []
    calls, deadline = timer.calls_in(ASYNC_SAMPLE_S), perf_counter() + _LONGEST_SETTLING_S
    while not windows or (not _is_steady(windows) and perf_counter() < deadline):
        end, samples = perf_counter() + _WINDOW_S, [timer.sample(calls)]
        while perf_counter() < end:
            samples.append(timer.sample(calls))
        windows.append(median(samples))
    timer.calibrate(windows[-1])


def _is_steady(windows: list[float]) -> bool:
    if len(windows) < _STEADY_WINDOWS:
        return False
    return math.isclose(windows[-_STEADY_WINDOWS], windows[-1], rel_tol=_STEADY_SHARE)


def busy_seconds(timer: Timer, device: Device) -> float | None:
    """Returns how long the device is busy in one call, or None if that cannot be seen.

    The profiler can leave launches slower than they were, so this must come after the turns.
    """
    calls = 1 if timer.is_one_by_one else min(timer.calls_in(ASYNC_SAMPLE_S), _MOST_PROFILED_CALLS)

    def sample() -> float:
        return timer.sample(calls, lambda call, count: device.busy_time(call, count) or math.nan)

    if math.isnan(first := sample()):
        return None
    if timer.call_s > _BUSY_SAMPLING_S:
        return first
    _keep_busy_until_steady(timer)  # the device was idle while the profiler first started
    samples, deadline = [sample()], perf_counter() + _BUSY_SAMPLING_S
    while len(samples) < _BUSY_SAMPLES and perf_counter() < deadline:
        samples.append(sample())
    return median([seconds for seconds in samples if not math.isnan(seconds)] or [first])
