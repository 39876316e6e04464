"""Estimates how long a command has left, and says at its end where the time went."""

from __future__ import annotations

import math
from collections.abc import Mapping

from ..timesheet import Stage
from ..units import duration_text

_TENTHS_BELOW_S = 60.0


def time_split_text(seconds: Mapping[Stage, float], at_once: int = 1) -> str:
    """Returns the total and its parts, rounded so that the parts as shown add up to the total.

    `at_once` is the most groups that were measured at the same time.
    """
    in_tenths = sum(seconds.values()) < _TENTHS_BELOW_S
    parts = _rounded({stage: value * (10 if in_tenths else 1) for stage, value in seconds.items()})

    def text(count: int) -> str:
        if in_tenths:
            return f"{count / 10:.1f}s"
        # Hours are not used, because they are shown without seconds.
        return duration_text(count) if count < 3600 else f"{count // 60}m {count % 60:02}s"

    jobs = f" with {at_once} groups at once" if at_once > 1 else ""
    listed = ", ".join(f"{stage} {text(count)}" for stage, count in parts.items())
    return f"took {text(sum(parts.values()))}{jobs}: {listed}"


def _rounded(values: Mapping[Stage, float]) -> dict[Stage, int]:
    """Rounds down, and then rounds up those with the largest remainders until the sum is right."""
    whole = {stage: math.floor(value) for stage, value in values.items()}
    missing = round(sum(values.values())) - sum(whole.values())
    for stage in sorted(values, key=lambda stage: whole[stage] - values[stage])[:missing]:
        whole[stage] += 1
    return whole


class TimeLeft:
    """The pace of one command. Each method takes the time on a clock that never goes back.

    The first group of each job also pays for imports and compiler set-up, so those groups are
    left out of the pace as soon as there are later ones.
    """

    def __init__(self, now: float) -> None:
        self._counted_from = self._updated_at = now
        self._groups = self._cells = 0
        self._first_groups: int | None = None  # how many were running when the first one finished
        self._cell_s: float | None = None
        self._group_cells = 0.0  # the mean size of a group

    def add_group(self, cells: int, running: int, now: float) -> None:
        """Notes a finished group. `running` is how many groups were at work, this one included."""
        first_groups = self._first_groups = self._first_groups or max(running, 1)
        self._groups += 1
        self._cells += cells
        self._group_cells += (cells - self._group_cells) / self._groups
        # Until each job has finished a group, assume that the others are about to.
        cells_done = self._cells * max(first_groups / self._groups, 1)
        self._cell_s = (now - self._counted_from) / max(cells_done, 1)
        self._updated_at = now
        if self._groups == first_groups:
            self._counted_from, self._cells = now, 0

    def seconds(self, cells_left: int, running: int, now: float) -> float | None:
        """Returns the estimate, or None before there is one. It is 0 once it has been passed."""
        if self._cell_s is None:
            return None
        # A group that takes longer than usual does not shorten the ones that have yet to start.
        not_started = max(cells_left - running * self._group_cells, 0)
        return max(cells_left * self._cell_s - (now - self._updated_at), not_started * self._cell_s)
