"""Times calls, and finds out how much of that time the CPU spent on other processes."""

from __future__ import annotations

import contextlib
import math
import os
import resource
from collections.abc import Callable

# These are bound now, so that a model cannot replace them.
from time import perf_counter, process_time, thread_time
from typing import Any, NamedTuple

from ..contract import system
from ..devices import Device

# A smaller gap between the wall clock and CPU time comes from reading them one after the other.
_LEAST_LOSS_S, _LEAST_LOST_SHARE = 2e-5, 0.01
_SCHEDSTAT = "/proc/self/task/%d/schedstat"


class ThreadTimes(NamedTuple):
    """The CPU time of a process so far, and how long each thread has run and waited to run."""

    cpu_s: float
    running_s: dict[int, float]
    queued_s: dict[int, float]


class Stopwatch:
    """Times calls on a device. `lost_s` adds up the time that other processes took from them."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._cpus = 1
        self.lost_s = 0.0
        self.last_wall_s = 0.0  # of the last calls, with any time that was lost
        self._schedstat: int | None = None
        self._has_threads = False

    def open(self, cpus: int) -> None:
        """Starts to look for lost time, if the kernel reports it. The process has `cpus` CPUs."""
        self.close()
        self._cpus = max(cpus, 1)
        self._has_threads = len(system.thread_ids()) > 1 and not self._device.asynchronous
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
            self.last_wall_s = self._device.time(call, calls)
            return self.last_wall_s
        started = perf_counter()
        sleeps, queued_s = _sleeps(), _queued_s(self._schedstat)
        process_s, thread_s = process_time(), thread_time()
        seconds = self.last_wall_s = self._device.time(call, calls)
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

    def thread_times(self) -> ThreadTimes | None:
        """Returns a reading for `waited_since`, or None if only one thread does the work."""
        if not self._has_threads:
            return None
        times = ThreadTimes(process_time(), {}, {})
        for thread in system.thread_ids():
            # The thread may just have ended.
            with contextlib.suppress(OSError), open(_SCHEDSTAT % thread, "rb", 0) as file:
                running_ns, queued_ns, _ = map(int, file.read(128).split())
                times.running_s[thread], times.queued_s[thread] = running_ns / 1e9, queued_ns / 1e9
        return times

    def waited_since(self, before: ThreadTimes | None) -> float:
        """Returns how long threads that work together have waited for other processes, in all.

        While one waits, the others spin or sleep, which looks like the model's own time. Waits can
        overlap, so this is only an upper bound on the time that was lost.
        """
        now = self.thread_times()
        if before is None or now is None:
            return 0.0
        working = [one for one, s in now.running_s.items() if s != before.running_s.get(one, 0.0)]
        if len(working) < 2:
            return 0.0
        queued_s = sum(now.queued_s[one] - before.queued_s.get(one, 0.0) for one in working)
        # Threads that share a CPU also wait for each other, and that is the model's own time.
        sharing = math.ceil(len(working) / self._cpus) - 1
        return max(queued_s - sharing * (now.cpu_s - before.cpu_s), 0.0)


def _sleeps() -> int:
    """Returns how many times this thread has given up the CPU of its own accord."""
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def _queued_s(schedstat: int) -> float:
    """Returns how long this thread has been ready to run while its CPU ran something else."""
    return int(os.pread(schedstat, 128, 0).split()[1]) / 1e9
