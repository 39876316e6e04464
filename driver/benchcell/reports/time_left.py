"""Estimates how long the remaining cells will take, from the pace of those that have finished."""

from __future__ import annotations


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
