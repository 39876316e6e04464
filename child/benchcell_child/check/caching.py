"""Notices a callable that caches its results, and so is fast only on values that it has seen."""

from __future__ import annotations

import cProfile
from collections.abc import Callable
from statistics import median
from time import perf_counter

import torch

from ..cell.inputs import Inputs, Values
from ..state.contents import digest
from ..timing.timer import Timer

_SLOWER = 1.15  # how much slower a call on unseen values must be to look suspicious
_FEWEST_TRIALS, _MOST_TRIALS, _TRIALS_S = 3, 6, 0.5
# Branch predictors and CPU caches also favour values that they have seen. A gap of this size is
# beyond them; a smaller one counts only if the call really does less on seen values.
_BEYOND_HARDWARE, _BEYOND_HARDWARE_S = 10.0, 2e-4
_TRIALS_FOR_TIME_ALONE = 12
_WORTH_PROFILING = 1.5  # torch's profiler is slow to start


def gain_on_seen_values(
    timer: Timer, inputs: Inputs, draw: Callable[[int], Values]
) -> float | None:
    """Returns how many times faster a call is on values that it has seen, if it caches results.

    `draw` makes a set of values from a seed. The lowest times are compared, because a busy machine
    can only make a call slower.
    """
    seeds = iter(range(100, 1000))

    def show_new_values() -> None:
        inputs.overwrite(draw(next(seeds)))

    unseen: list[float] = []
    seen: list[float] = []

    def take_trial() -> None:
        show_new_values()
        unseen.append(timer.sample(1))
        timer.sample(1)  # some caches keep only what they have seen twice
        # The same pause as before the unseen call, in which caches cool and threads fall asleep.
        digest(draw(next(seeds)).values())
        seen.append(timer.sample(1))

    def is_beyond_hardware() -> bool:
        return min(unseen) > max(_BEYOND_HARDWARE * median(seen), median(seen) + _BEYOND_HARDWARE_S)

    deadline = perf_counter() + _TRIALS_S
    while len(seen) < _FEWEST_TRIALS or (len(seen) < _MOST_TRIALS and perf_counter() < deadline):
        take_trial()
        if min(unseen) <= _SLOWER * timer.call_s:
            return None
    while is_beyond_hardware() and len(seen) < _TRIALS_FOR_TIME_ALONE:
        take_trial()
    gain = min(unseen) / min(seen)
    if is_beyond_hardware():
        return gain

    def does_less_when_seen(count: Callable[[Timer], int]) -> bool:
        show_new_values()
        first, _, third = (count(timer) for _ in range(3))
        return third < first

    for least_gain, count in ((_SLOWER, _python_calls), (_WORTH_PROFILING, _operator_calls)):
        if gain > least_gain and does_less_when_seen(count) and does_less_when_seen(count):
            return gain
    return None


def _python_calls(timer: Timer) -> int:
    profile = cProfile.Profile()
    profile.runcall(timer.sample, 1)
    return sum(entry.callcount for entry in profile.getstats())


def _operator_calls(timer: Timer) -> int:
    with torch.autograd.profiler.profile() as profile:
        timer.sample(1)
    return len(profile.function_events)
