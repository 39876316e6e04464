"""Notices a callable that returns early, and leaves its work to another thread."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import clock_gettime, perf_counter, process_time, sleep, thread_time

import torch

from ..contract import system
from ..failures import BadModel
from .threads import other_python_threads

_BURST_S, _MOST_CALLS, _BURSTS = 0.005, 16, 5
_NAP_S = 0.005
_LONGEST_WAIT_S = 2.0
_LEAST_WORK_S = 0.0005  # less is what a worker needs to go back to waiting
_THREAD_CLOCK = 6  # the low bits of the id that Linux gives to the clock of a thread's CPU time

_Reading = tuple[dict[int, float], float]  # the CPU seconds of each other Python thread, and of all


class BackgroundWork:
    """Watches the CPU time of Python threads, which other load on the machine does not change.

    Native thread pools are left out, because they spin for a while after their work is done. If one
    of those is still computing an output, the output check sees that output unfinished.
    """

    def __init__(self) -> None:
        self._is_always_busy = False

    def note_busy_threads(self) -> None:
        """Looks for threads that work without any call. Do this before the first one."""
        self._is_always_busy = bool(other_python_threads()) and _work_until_idle() is None

    def share(self, call: Callable[[], object]) -> float:
        """Returns how long threads go on working after a call, as a share of the call's time.

        Raises BadModel if that is at least as long as the call, whose time then means nothing.
        """
        if self._is_always_busy:  # that says nothing about the calls
            return 0.0
        started, by_others_s = system.own_clock(), process_time() - thread_time()
        call()  # a thread that was started for an earlier call may have ended
        call_s = system.own_clock() - started
        by_others_s = process_time() - thread_time() - by_others_s
        # On a busy machine, a thread that the call started may have run before the call went on.
        may_have_ended = by_others_s > _LEAST_WORK_S and torch.get_num_threads() == 1
        if not (other_python_threads() or may_have_ended):
            return 0.0
        if _work_until_idle(call_s) is None:
            raise _untimed_work(f"over {max(call_s, _LONGEST_WAIT_S):.2g} s")
        shares: list[float] = []
        while len(shares) < _BURSTS and shares.count(0.0) <= _BURSTS // 2:
            shares.append(_share_of_a_burst(call, 1) or _share_of_a_burst(call, _MOST_CALLS))
        if (share := median(shares)) >= 1:
            raise _untimed_work(f"{share:,.1f} times as long as the call took")
        return share


def _untimed_work(how_long: str) -> BadModel:
    return BadModel(
        f"a Python thread goes on working after the call has returned, for {how_long}, so most of "
        "the work would not be timed; wait for the thread before returning, or return its future"
    )


def _share_of_a_burst(call: Callable[[], object], calls: int) -> float:
    own_start, start = system.own_clock(), perf_counter()
    for _ in range(calls):
        call()
        if (during_s := perf_counter() - start) > _BURST_S:
            break
    at_return = _reading()  # first, because reading the other clock lets the threads run
    during_s = min(during_s, system.own_clock() - own_start)
    after_s = _work_until_idle(during_s, at_return)
    after_s = max(_LONGEST_WAIT_S, during_s) if after_s is None else after_s
    return after_s / max(during_s, 1e-7) if after_s > _LEAST_WORK_S else 0.0


def _work_until_idle(patience_s: float = 0.0, since: _Reading | None = None) -> float | None:
    """Returns the CPU seconds that the other threads use until they are idle, if they ever are."""
    total_s, deadline = 0.0, perf_counter() + max(_LONGEST_WAIT_S, patience_s)
    before, all_before = since or _reading()
    while perf_counter() < deadline:
        sleep(_NAP_S)
        after, all_after = _reading()
        if before.keys() - after.keys():  # a thread that has ended can no longer be asked
            used_s = all_after - all_before
        else:
            used_s = sum(seconds - before.get(thread, 0.0) for thread, seconds in after.items())
        total_s, before, all_before = total_s + used_s, after, all_after
        if used_s < _NAP_S / 50 and not any(map(_is_runnable, after)):
            return total_s
    return None


def _reading() -> _Reading:
    return _cpu_times(), process_time() - thread_time()


def _cpu_times() -> dict[int, float]:
    """Returns the CPU seconds of each other Python thread, by its id. It is empty off Linux."""
    times = {}
    for thread in other_python_threads() if sys.platform == "linux" else ():
        if thread.native_id:
            with contextlib.suppress(OSError):
                # Reading a file would release the GIL, and let a thread finish its work unseen.
                times[thread.native_id] = clock_gettime(~thread.native_id << 3 | _THREAD_CLOCK)
    return times


def _is_runnable(thread: int) -> bool:
    with contextlib.suppress(OSError):
        status = Path(f"/proc/self/task/{thread}/stat").read_text()
        return status.rpartition(")")[2].split()[0] == "R"
    return False
