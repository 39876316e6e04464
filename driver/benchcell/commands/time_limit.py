"""Fits a comparison into --time-limit: every cell gets a first look, and the undecided the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ..analysis.verdicts import is_time_open
from ..cells import Comparing, Group
from ..execute.executor import GroupDone, Method, measure_whole
from ..measure.runner import Host, Progress
from ..results.comparisons import Comparison, Verdict
from ..results.metric_changes import MetricVerdict

_SHORT_EFFORT = 0.6  # three replicates, which is the fewest that gives a useful interval
_SUSPECT = 1.15  # as a ratio of times


@dataclass(frozen=True)
class _Look:
    """The method that measures a group with another stopping rule than its own."""

    stopping: Comparing

    def __call__(self, group: Group, host: Host, progress: Progress) -> Iterator[GroupDone]:
        return measure_whole(replace(group, stopping=self.stopping), host, progress)


class TimeLimit:
    """Shares the time that is left among the cells that are waiting."""

    def __init__(self, limit_s: float, now: Callable[[], float]) -> None:
        self._now, self._deadline = now, now() + limit_s
        self._started_at, self._looks, self._look_s = 0.0, 0, 0.0
        self._waiting, self._is_second = 0, False

    @property
    def left_s(self) -> float:
        return self._deadline - self._now()

    def start_first_looks(self, count: int) -> None:
        self._started_at, self._waiting = self._now(), count

    def start_second_looks(self, lines: Sequence[Comparison], at_once: int) -> list[str]:
        """Returns the undecided cells that there is time for, the most suspect first."""
        self._look_s = (self._now() - self._started_at) * at_once / max(self._looks, 1)
        undecided = sorted(filter(_is_undecided, lines), key=lambda line: -(line.time_ratio or 0))
        # A second look starts afresh, so it needs more time than the first to be worth taking.
        affordable = int(max(self.left_s, 0.0) * at_once / max(2 * self._look_s, 1e-9))
        # One that looks clearly slower gets it anyway, so that haste cannot pass a regression.
        suspects = sum((line.time_ratio or 0) > _SUSPECT for line in undecided)
        self._waiting, self._is_second = min(len(undecided), max(affordable, suspects)), True
        return [line.id for line in undecided[: self._waiting]]

    def method_now(self, group: Group, at_once: int) -> Method:
        stopping = group.stopping
        assert isinstance(stopping, Comparing)
        share_s = self.left_s / math.ceil(max(self._waiting, 1) / at_once)
        self._waiting -= 1
        if self._is_second:
            # The first look has used half of the cell's share of the risk of a false alarm.
            budget_s = max(share_s - self._look_s, 0.0) / 2  # the time and the memory each get it
            return _Look(replace(stopping, budget_s=budget_s, cells=2 * stopping.cells))
        usual_s = (self._now() - self._started_at) * at_once / max(self._looks, 1)
        self._looks += 1
        effort = _SHORT_EFFORT if usual_s > share_s else stopping.effort
        return _Look(replace(stopping, budget_s=0.0, effort=effort))


def _is_undecided(line: Comparison) -> bool:
    gated = (change for change in line.metrics.values() if change.gated and change.interval)
    is_open = is_time_open(line) or any(x.verdict is MetricVerdict.INCONCLUSIVE for x in gated)
    return is_open and line.verdict not in (Verdict.SLOWER, Verdict.WORSE)
