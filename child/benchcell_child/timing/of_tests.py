"""Times the function that a pytest test benchmarks, either freely or in the rounds that it asks."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from statistics import median
from time import perf_counter  # bound now, so that a model cannot replace it
from typing import Any

from ..cell.benchmarked import Benchmarked
from ..contract.messages import Calls, Quantity, Turn
from ..devices import Device
from .timer import Timer

# A function that compiles more often than this does so on purpose, and that is part of its time.
_MOST_COMPILATIONS, _MOST_WITH_A_SETUP = 10, 2
_LONG_CALL_S, _SETTLED = 0.05, 0.2  # two such calls that differ by less end the warm-up
_MOST_COUNTED_TURNS = 50


class FreeTimer(Timer):
    """Makes as many calls as the driver asks for."""

    def __init__(
        self,
        test: Benchmarked,
        device: Device,
        compilations: Callable[[], int],
        flush_cache: Callable[[], object] | None,
    ) -> None:
        self._test, self._seen = test, {compilations()}
        self._most = _MOST_WITH_A_SETUP if test.need_restoring else _MOST_COMPILATIONS

        def first_compilations() -> int:
            self._seen.add(compilations())
            return min(len(self._seen), 1 + self._most)

        counter = first_compilations if test.is_opaque else compilations
        super().__init__(test.call, device, test, counter, flush_cache=flush_cache)

    def _has_warmed_for_long(self, times: Sequence[float]) -> bool:
        is_long = len(times) > 1 and min(times[-2:]) + self.between_s > _LONG_CALL_S
        is_settled = is_long and math.isclose(*times[-2:], rel_tol=_SETTLED)
        return is_settled or super()._has_warmed_for_long(times)

    def turn(self, seconds: float, rewarming_samples: int = 1) -> Turn:
        turn = super().turn(seconds, rewarming_samples)
        self._test.times_s.append(turn.time_s)
        return turn


class CountedTimer(Timer):
    """Makes exactly the calls that `benchmark.pedantic` was told to make."""

    def __init__(
        self, test: Benchmarked, device: Device, flush_cache: Callable[[], object] | None
    ) -> None:
        assert test.pedantic is not None
        super().__init__(test.call, device, test, lambda: 0, flush_cache=flush_cache)
        self._test, self._iterations = test, test.pedantic.iterations
        self._warmups_left, self._rounds_left = test.pedantic.warmup_rounds, test.pedantic.rounds
        self._rounds_per_turn = math.ceil(self._rounds_left / _MOST_COUNTED_TURNS)
        self.turns = math.ceil(self._rounds_left / self._rounds_per_turn)
        self.returned: Any = None  # by the last call
        test.final_call = self._finish

    def _call_and_keep(self) -> None:
        self.returned = self._call()

    def _round(self) -> float:
        self.returned = None
        self._test.restore()
        if self._flush_cache:
            self._flush_cache()
        return self.stopwatch.time(self._call_and_keep, self._iterations) / self._iterations

    def warm_up(self, calls: int) -> int:
        while self._warmups_left:
            self._warmups_left -= 1
            self._round()
        return 0

    def turn(self, seconds: float, rewarming_samples: int = 1) -> Turn:
        rounds, calls = min(self._rounds_per_turn, self._rounds_left), self._iterations
        self._rounds_left -= rounds
        start = perf_counter()
        samples = [self._round() for _ in range(rounds)]
        self._test.times_s += samples
        self.call_s, timed = median(samples), Calls(rounds * calls, sum(samples) * calls)
        readings = {Quantity.TIME: self.call_s}
        return Turn(readings, start, perf_counter(), timed, calls_per_sample=calls)

    def _finish(self) -> Any:
        self.warm_up(0)
        while self._rounds_left:
            self.turn(0)
        return self._test.call_once() if self._iterations > 1 else self.returned
