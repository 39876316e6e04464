"""Warms a call up, and times it in turns."""

from __future__ import annotations

import collections
import math
import random
from collections.abc import Callable, Sequence
from statistics import median
from time import perf_counter  # bound now, so that a model cannot replace it
from typing import Any

from ..cell.benchmarked import Benchmarked
from ..cell.inputs import Inputs
from ..contract import system
from ..contract.messages import Calls, Quantity, SingleCallsTimed, Turn
from ..devices import Device
from .lost_time import Stopwatch

# A sample is the mean time of several calls in a row. It lasts about this long: much longer than
# reading the clock takes, and much shorter than the scheduler's time slice.
SAMPLE_S = 0.0002
ASYNC_SAMPLE_S = 0.002  # on an accelerator, much longer than synchronising it takes
LONGEST_REWARM_S = 0.012  # cold caches cost a longer call little, so it gets fewer untimed calls
REWARM_SAMPLES = 12  # before single calls
WARMUP_LIMIT_S = 5.0
COLD_CACHE_MATTERS_S = 0.1  # a longer call fills the CPU caches in a negligible part of its time
SCHEDULER_SLICE_S = 0.003  # a longer turn on a busy CPU is interrupted however often it is taken
RETAKES = 2  # of a short turn that lost time to another process
TURNS_BETWEEN_EXTRA_CALLS = (2, 8)

Clock = Callable[[Callable[[], Any], int], float]  # gives the seconds of that many calls


class Timer:
    """Makes and times the calls of one child. The inputs are restored outside the timed part."""

    def __init__(
        self,
        call: Callable[[], Any],
        device: Device,
        inputs: Inputs | Benchmarked,
        compilations: Callable[[], int],
        period: int = 1,
        flush_cache: Callable[[], object] | None = None,
    ) -> None:
        """`period` is the number of input sets that `call` cycles through."""
        self._call, self._device, self._inputs = call, device, inputs
        self._compilations = compilations
        self._period, self._flush_cache = period, flush_cache
        self.between_s = 0.0  # what restoring the inputs and flushing the caches took lately
        self._calls_per_sample = 1
        self._recent_times: collections.deque[float] = collections.deque(maxlen=5)
        self._chance = random.SystemRandom()  # which no seed affects
        self._turns_to_extra = 0
        self.stopwatch = Stopwatch(device)
        self.call_s = 0.0
        self.compiling_s = 0.0  # spent in warm-up calls that compiled something

    def _whole_periods(self, calls: int) -> int:
        return math.ceil(calls / self._period) * self._period

    def sample(self, calls: int, clock: Clock | None = None) -> float:
        """Makes at least this many calls, and returns the mean seconds a call."""
        return self._time_calls(self._whole_periods(calls), clock or self.stopwatch.time)

    def single_calls(self, count: int) -> SingleCallsTimed:
        """Refills the CPU caches, and returns the seconds of each of this many calls in a row.

        There are more if that is needed to call every sample equally often.
        """
        count = self._whole_periods(count)
        untimed = self._untimed_samples(SAMPLE_S, REWARM_SAMPLES) * self._calls_per_sample
        watch = self.stopwatch
        times = [
            (self._time_calls(1, watch.time), watch.last_wall_s) for _ in range(untimed + count)
        ]
        return SingleCallsTimed(*zip(*times[untimed:]))

    def _time_calls(self, calls: int, clock: Clock) -> float:
        if not self.is_one_by_one:
            return clock(self._call, calls) / calls
        watch = self.stopwatch
        times: list[float] = []
        is_short = self.call_s + self.between_s < SAMPLE_S and not self._device.asynchronous
        if calls == 1 or clock != watch.time or not is_short:
            return sum(self._one_by_one(calls, clock)) / calls
        # The stopwatch's system calls would slow each short call, so it watches them as a whole.
        lost_s = watch.lost_s
        watch.time(lambda: times.extend(self._one_by_one(calls, self._device.time)), 1)
        lost_s = watch.lost_s - lost_s
        return (sum(times) - (lost_s if max(times) > lost_s else 0.0)) / calls

    def _one_by_one(self, calls: int, clock: Clock) -> list[float]:
        times, between = [], []
        for _ in range(calls):
            started = perf_counter()
            self._inputs.restore()
            if self._flush_cache:
                self._flush_cache()
            between.append(perf_counter() - started)
            times.append(clock(self._call, 1))
        self.between_s = min(between)
        return times

    @property
    def is_one_by_one(self) -> bool:
        """Whether something is done between two calls, so that each is timed by itself."""
        return self._inputs.need_restoring or self._flush_cache is not None

    def warm_up(self, calls: int) -> int:
        """Calls at least `calls` times and until the time settles. Returns how many were slow."""
        times: list[float] = []
        calls = max(math.ceil(calls / self._period), min(calls, 2))  # in passes over the samples
        while not times or (len(times) < calls and not self._has_warmed_for_long(times)):
            before, started = self._compilations(), perf_counter()
            seconds = self.sample(1)
            self._inputs.find_changes(thorough=False)
            if self._compilations() != before:
                self.compiling_s += perf_counter() - started
                continue  # this ends at dynamo's recompile limit, or at the timeout
            times.append(seconds)
            if len(times) == calls and 8 <= calls < 1024 and _speeding_up(times):
                calls *= 2
        self._inputs.find_changes()
        self.calibrate(median(times[-3:]))
        self._turns_to_extra = self._chance.randint(*TURNS_BETWEEN_EXTRA_CALLS)
        return self._period * next(i for i, one in enumerate(times) if one <= 1.25 * self.call_s)

    def _has_warmed_for_long(self, times: Sequence[float]) -> bool:
        return (sum(times) + len(times) * self.between_s) * self._period >= WARMUP_LIMIT_S

    def calls_in(self, seconds: float) -> int:
        """Returns how many calls fit in this time, and at least one."""
        return max(1, round(seconds / max(self.call_s + self.between_s, 1e-8)))

    def calibrate(self, call_s: float) -> None:
        """Sizes the samples for a call that takes this long."""
        wanted = ASYNC_SAMPLE_S if self._device.asynchronous else SAMPLE_S
        self.call_s = call_s
        self._calls_per_sample = self._whole_periods(self.calls_in(wanted))
        self._recent_times.clear()

    def turn(self, seconds: float, rewarming_samples: int = 1) -> Turn:
        """Takes samples for about this long, and reports their median."""
        turn = self._try_turn(seconds, rewarming_samples)
        while self._inputs.find_changes(thorough=False):  # its later calls saw other inputs
            turn = self._try_turn(seconds, rewarming_samples)
        self._recent_times.append(turn.time_s)
        if len(self._recent_times) >= 3:  # one turn may hold a rare slow call
            usual_s = median(self._recent_times)
            if not self.call_s / 1.5 < usual_s < self.call_s * 1.5:
                self.calibrate(usual_s)
        return turn

    def _try_turn(self, seconds: float, rewarming_samples: int) -> Turn:
        compilations, calls = self._compilations(), self._calls_per_sample
        untimed = self._untimed_samples(seconds, rewarming_samples)
        count = self.calls_in(seconds / calls)
        is_short = count * calls * self.call_s < SCHEDULER_SLICE_S / 2
        extra = self._extra_calls() if untimed else 0
        threads_before, lost_before_s = self.stopwatch.thread_times(), self.stopwatch.lost_s
        faults, start = system.page_faults(), perf_counter()
        extra_s = extra * self.sample(extra) if extra else 0.0
        samples: list[float] = []
        for _ in range(1 + RETAKES if is_short else 1):
            # The untimed samples come from the same loop as the timed ones. Any other code between
            # them would cool the caches again, and make a short sample up to 10% slower.
            taken = [(self.stopwatch.lost_s, self.sample(calls)) for _ in range(untimed + count)]
            samples += [call_s for _, call_s in taken]
            if taken[untimed][0] == self.stopwatch.lost_s:
                break
        end = perf_counter()
        cold = samples[: min(untimed, 1)]
        later = samples[len(cold) : -count]
        waited_s = self.stopwatch.waited_since(threads_before)
        return Turn(
            readings={Quantity.TIME: median(samples[-count:])},
            started_at=start,
            ended_at=end,
            timed=Calls(calls * count, calls * sum(samples[-count:])),
            cold=Calls(extra + calls * len(cold), extra_s + calls * sum(cold)),
            untimed=Calls(calls * len(later), calls * sum(later)),
            waited_s=max(waited_s - (self.stopwatch.lost_s - lost_before_s), 0.0),
            calls_per_sample=calls,
            page_faults_per_call=(system.page_faults() - faults) / (extra + calls * len(samples)),
            compiled=self._compilations() != compilations,
        )

    def _extra_calls(self) -> int:
        """Returns how many calls to add to this turn, which is none in most.

        Without them, a model that is slow on every second call could have all of its slow calls
        timed, or none. The gaps between them are random, so that they have no period of their own.
        """
        self._turns_to_extra -= 1
        if self._turns_to_extra > 0:
            return 0
        self._turns_to_extra = self._chance.randint(*TURNS_BETWEEN_EXTRA_CALLS)
        return self._period

    def _untimed_samples(self, turn_s: float, wanted: int) -> int:
        """Returns how many samples refill the CPU's caches, which the other children have used."""
        if not wanted or self.call_s * self._period >= COLD_CACHE_MATTERS_S or self._flush_cache:
            return 0
        if self._device.asynchronous:  # its samples are long, and one fills its queue again
            return 1
        sample_s = max(self._calls_per_sample * (self.call_s + self.between_s), 1e-7)
        return max(min(wanted, int(LONGEST_REWARM_S / sample_s)), int(turn_s / 2 / sample_s), 1)


def _speeding_up(times: Sequence[float]) -> bool:
    """Whether the last quarter of the calls was clearly faster than the second quarter."""
    quarter = len(times) // 4
    return median(times[-quarter:]) < 0.9 * min(times[-3 * quarter : -2 * quarter])
