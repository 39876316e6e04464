"""Compares a child's clock with the driver's, so that a changed clock cannot give a false time."""

from __future__ import annotations

import math

from benchcell_child.contract.messages import Turn

_SLACK_S = 0.001
_DEVICE_CLOCK_ERROR = 1.05  # an accelerator times its calls with a clock of its own


class ClockCheck:
    """Follows the turns of one child.

    A turn starts after the driver asks for it, and ends before the driver has the answer. If the
    two clocks run at the same speed, one offset between them makes that true of every turn,
    however busy the machine is.
    """

    def __init__(self) -> None:
        self._lowest_offset, self._highest_offset = -math.inf, math.inf

    def problem_with(self, turn: Turn, asked_at: float, answered_at: float) -> str | None:
        """Returns why the turn's time cannot be true, or None if it can."""
        if not 0 < turn.time_s < math.inf:
            return f"the clock read {turn.time_s} s for a call"
        self._lowest_offset = max(self._lowest_offset, asked_at - turn.started_at)
        self._highest_offset = min(self._highest_offset, answered_at - turn.ended_at)
        sample_s = turn.time_s * turn.calls_per_sample
        too_long = sample_s > (answered_at - asked_at) * _DEVICE_CLOCK_ERROR + _SLACK_S
        if too_long or self._lowest_offset > self._highest_offset + _SLACK_S:
            return (
                "the child's clock disagrees with benchcell's; something has replaced or slowed it"
            )
        return None
