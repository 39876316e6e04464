"""Decides when a cell has had enough replicates, and gives its ratio to the baseline."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..cells import Bisecting, Comparing, Cutoff, Side, Stopping
from . import ratios

# Children of one template share its memory layout, so no number of replicates averages out the
# difference between two templates. This is the standard deviation of that difference, as a log
# ratio. It is added to the interval.
TEMPLATE_SPREAD = 0.01
# The same for two source trees under one template. Their paths differ, and so do the places of
# the objects that importing them makes.
TREE_SPREAD = 0.002
# A machine's speed drifts over minutes, and Python code, kernels and memory do not slow down alike.
# That moves a ratio between different code by a standard deviation of about 1%, which no run of a
# few seconds can see. So the half-width of its interval is at least this.
DRIFT_HALF_WIDTH = 0.0199
FEWEST_REPLICATES = 5
# For a cell that is slow to build. Its replicates get more rounds instead.
FEWEST_COSTLY_REPLICATES = 3
FALSE_ALARM_RISK = 0.05  # for a whole comparison
# `compare --self` measures as if this were the threshold, to show how small a one could be used.
FINEST_THRESHOLD = 0.02


def layout_spread(side: Side, baseline_side: Side) -> float:
    """Returns how much two sides' times may differ only because of their memory layouts."""
    if side.template != baseline_side.template:
        return TEMPLATE_SPREAD
    return 0.0 if side == baseline_side else TREE_SPREAD


@dataclass(frozen=True)
class UntilPrecise:
    """The rule of `run`: stop when the interval is as narrow as `precision` asks."""

    precision: float
    spread: float
    fewest: int = FEWEST_REPLICATES
    narrowest: float = 0.0  # a half-width

    def ratio(self, log_ratios: Sequence[float]) -> ratios.Ratio:
        ratio, factor = ratios.ratio(log_ratios, self.spread), 1 + self.narrowest
        if ratio.half_width < self.narrowest:
            return ratios.Ratio(ratio.value, (ratio.value / factor, ratio.value * factor))
        return ratio

    def is_enough(self, log_ratios: Sequence[float]) -> bool:
        # The layout spread is left out here, because more replicates cannot reduce it.
        return (
            len(log_ratios) >= self.fewest and ratios.ratio(log_ratios).half_width <= self.precision
        )

    def shortfall(self, log_ratios: Sequence[float]) -> str | None:
        """Returns a warning if the interval is wider than was asked for."""
        if self.precision < self.narrowest >= ratios.ratio(log_ratios).half_width:
            return _too_wide(
                self.precision,
                f"a machine's drift allows only {self.narrowest:.0%} between different fusers",
            )
        return None if self.is_enough(log_ratios) else _too_wide(self.precision)


@dataclass(frozen=True)
class UntilDecided:
    """The rule of `compare`: stop when the interval is clearly over or under the threshold."""

    threshold: float
    cells: int  # how many cells are judged together
    spread: float
    fewest: int = FEWEST_REPLICATES
    cutoff: Cutoff | None = None  # for a step of a bisect
    precision: float | None = None  # if set, the interval must also be this narrow

    def ratio(self, log_ratios: Sequence[float]) -> ratios.Ratio:
        # The risk of a false alarm is shared equally among the cells. A cell is judged again
        # after each replicate, and each such look at its data is another chance of a false alarm.
        # So its share is divided among the looks as 1/2 + 1/6 + 1/12 + ..., which adds up to 1.
        look = max(1, len(log_ratios) - self.fewest + 1)
        risk = FALSE_ALARM_RISK / self.cells / (look * (look + 1))
        return ratios.ratio(log_ratios, self.spread, level=1 - risk)

    def is_enough(self, log_ratios: Sequence[float]) -> bool:
        if len(log_ratios) < self.fewest:
            return False
        ratio = self.ratio(log_ratios)
        if ratio.half_width < self._narrowest:
            return True
        if self.precision is not None and ratio.half_width > self.precision:
            return False
        low, high = ratio.interval or (0, math.inf)
        if self.cutoff and low:  # the samples are speed-ups, and the cut-off is a ratio of times
            return self.cutoff.is_exceeded(1 / ratio.value, (1 / high, 1 / low)) is not None
        bound = 1 + self.threshold
        is_beyond_threshold = low > bound or high < 1 / bound
        is_within_threshold = low >= 1 / bound and high <= bound
        return is_beyond_threshold or is_within_threshold

    def shortfall(self, log_ratios: Sequence[float]) -> str | None:
        """Returns a warning if the interval is wider than was asked for."""
        if self.precision is None or self.ratio(log_ratios).half_width <= self.precision:
            return None
        if self.precision < self._narrowest:
            return _too_wide(self.precision, f"these sides allow only {self._narrowest:.1%}")
        return _too_wide(self.precision)

    @property
    def _narrowest(self) -> float:
        """The half-width at which nearly all of the interval is layout spread."""
        return 1.1 * 1.96 * self.spread


def _too_wide(precision: float, advice: str = "raise `budget`, or use a quieter machine") -> str:
    return f"the interval is wider than the {precision * 100:g}% asked for; {advice}"


def rule_for(
    stopping: Stopping,
    side: Side,
    baseline_side: Side,
    fewest: int = FEWEST_REPLICATES,
    code_differs: bool = False,
) -> UntilPrecise | UntilDecided:
    """Returns the stopping rule for a member on `side` whose baseline is on `baseline_side`."""
    spread = layout_spread(side, baseline_side)
    if not isinstance(stopping, Comparing):
        return UntilPrecise(stopping.precision, spread, fewest, DRIFT_HALF_WIDTH * code_differs)
    precision = stopping.precision if stopping.until_precise else None
    if stopping.against_itself:  # its intervals must be as wide as those between two revisions
        threshold = min(stopping.threshold, FINEST_THRESHOLD)
        return UntilDecided(threshold, stopping.cells, TREE_SPREAD, fewest, precision=precision)
    cutoff = stopping.cutoff if isinstance(stopping, Bisecting) else None
    return UntilDecided(stopping.threshold, stopping.cells, spread, fewest, cutoff, precision)
