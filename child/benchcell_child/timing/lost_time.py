"""Times calls, and finds out how much of that time the CPU spent on other processes."""

from __future__ import annotations

import os
import resource
from collections.abc import Callable

# These are bound now, so that a model cannot replace them.
from time import perf_counter, process_time, thread_time
from typing import Any

from ..contract import system
from ..devices import Device

# A smaller gap between the wall clock and CPU time comes from reading them one after the other.
_LEAST_LOSS_S, _LEAST_LOST_SHARE = 2e-5, 0.01


class Stopwatch:
    """Times calls on a device. `lost_s` adds up the time that other processes took from them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._cpus = 1
        self.lost_s = 0.0
        self._schedstat: int | None = None

    def open(self, cpus: int) -> None:
        """Starts to look for lost time, if the kernel reports it. The process has `cpus` CPUs."""
        self._cpus = max(cpus, 1)
        try:
            self._schedstat = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
        except OSError:
            self._schedstat = None

    def close(self) -> None:
        if self._schedstat is not None:
            os.close(self._schedstat)
            self._schedstat = None

    def time(self, call: Callable[[], Any], calls: int) -> float:
        """Returns the seconds that this many calls take, without the time that was lost."""
        if self._schedstat is None:
            return self._device.time(call, calls)
        started = perf_counter()
        sleeps, queued_s = _sleeps(), _queued_s(self._schedstat)
        process_s, thread_s = process_time(), thread_time()
        seconds = self._device.time(call, calls)
        thread_s, process_s = thread_time() - thread_s, process_time() - process_s
        if seconds - thread_s < max(_LEAST_LOSS_S, _LEAST_LOST_SHARE * seconds):
            return seconds
        if _sleeps() == sleeps:  # it wanted the CPU all the time
            own_s = thread_s
        else:  # the time that it slept is its own, but not the wait for a CPU afterwards
            queued_s = _queued_s(self._schedstat) - queued_s
            own_s = max(perf_counter() - started - queued_s, thread_s)
        # The thread may have waited for the model's other threads, or for its processes, whose
        # CPU time is not known until they end.
        own_s = min(max(own_s, process_s / self._cpus), seconds)
        if seconds - own_s < _LEAST_LOSS_S or own_s <= 0 or system.has_descendants():
            return seconds
        self.lost_s += seconds - own_s
        # An accelerator goes on working while the host waits, so nothing can be subtracted.
        return seconds if self._device.asynchronous else own_s


def _sleeps() -> int:
    """Returns how many times this thread has given up the CPU of its own accord."""
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def _queued_s(schedstat: int) -> float:
    """Returns how long this thread has been ready to run while its CPU ran something else."""
    return int(os.pread(schedstat, 128, 0).split()[1]) / 1e9
