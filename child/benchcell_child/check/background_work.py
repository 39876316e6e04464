"""Notices a callable that returns early, and leaves its work to another thread."""

from __future__ import annotations

import contextlib
import sys
import threading
from pathlib import Path
from time import clock_gettime, perf_counter, process_time, sleep, thread_time

from ..timing.timer import Timer

_BURST_S = 0.005
_NAP_S = 0.005
_LONGEST_WAIT_S = 2.0
_LEAST_WORK_S = 0.0005  # less is what a worker needs to go back to waiting
_THREAD_CLOCK = 6  # the low bits of the id that Linux gives to the clock of a thread's CPU time


def leaves_work_to_a_thread(timer: Timer) -> bool:
    """Whether Python threads go on computing after a burst of calls has returned.

    It measures their CPU time, which other load on the machine does not change. Native thread
    pools are left out, because they spin for a while after their work is done. If one of those is
    still computing an output, the output check sees that output unfinished.
    """
    if threading.active_count() == 1:  # a thread that is started for one call may have ended
        timer.sample(1)
        if threading.active_count() == 1:
            return False
    if _work_until_idle() is None:  # a thread is always busy, whether or not the model is called
        return False
    calls = max(1, round(_BURST_S / timer.call_s))
    for _ in range(2):
        start = process_time()
        timer.sample(calls)
        during_s = process_time() - start
        after_s = _work_until_idle()
        if after_s is not None and after_s < max(during_s / 4, _LEAST_WORK_S):
            return False
    return True


def _work_until_idle() -> float | None:
    """Returns the CPU seconds that the other threads use until they are idle, if they ever are."""
    total_s, deadline = 0.0, perf_counter() + _LONGEST_WAIT_S
    while perf_counter() < deadline:
        before, all_before = _cpu_times(), process_time() - thread_time()
        sleep(_NAP_S)
        after = _cpu_times()
        if before.keys() - after.keys():  # a thread that has ended can no longer be asked
            used_s = process_time() - thread_time() - all_before
        else:
            used_s = sum(seconds - before.get(thread, 0.0) for thread, seconds in after.items())
        total_s += used_s
        if used_s < _NAP_S / 50 and not any(map(_is_runnable, after)):
            return total_s
    return None


def _cpu_times() -> dict[int, float]:
    """Returns the CPU seconds of each other Python thread, by its id. It is empty off Linux."""
    times = {}
    for thread in threading.enumerate() if sys.platform == "linux" else ():
        if thread is not threading.current_thread() and thread.native_id:
            with contextlib.suppress(OSError):
                # Reading a file would release the GIL, and let a thread finish its work unseen.
                times[thread.native_id] = clock_gettime(~thread.native_id << 3 | _THREAD_CLOCK)
    return times


def _is_runnable(thread: int) -> bool:
    with contextlib.suppress(OSError):
        status = Path(f"/proc/self/task/{thread}/stat").read_text()
        return status.rpartition(")")[2].split()[0] == "R"
    return False
