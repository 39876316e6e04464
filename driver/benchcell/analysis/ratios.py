"""Computes ratios of times, and their confidence intervals.

Each pair of processes gives one sample. Calls within a process are not independent, so they are
never counted as samples.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev

# Sampling stops as soon as an interval is narrow, which makes intervals too narrow on average.
# Computing them at this level gives a real coverage of 95%.
NOMINAL_LEVEL = 0.975
_STRETCHES = 12
_MAX_LOG_HALF_WIDTH = 50.0  # keeps `exp` from overflowing


@dataclass(frozen=True)
class Ratio:
    """A ratio of two times. It has no interval if it comes from only one replicate."""

    value: float
    interval: tuple[float, float] | None

    @property
    def half_width(self) -> float:
        """How far the interval's upper end is from the value, as a fraction of the value."""
        return math.inf if self.interval is None else self.interval[1] / self.value - 1


def _t_coverage(t: float, df: int) -> float:
    """Returns P(|T| < t) for Student's t, by the finite series for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(df))
    cos2 = math.cos(angle) ** 2
    term = total = 1.0
    for k in range(1 + df % 2, df - 2, 2):
        term *= cos2 * k / (k + 1)
        total += term
    if df % 2 == 0:
        return math.sin(angle) * total
    if df == 1:
        return 2 / math.pi * angle
    return 2 / math.pi * (angle + math.sin(angle) * math.cos(angle) * total)


@functools.cache
def t_quantile(level: float, df: int) -> float:
    """Returns the t for which P(|T| < t) = level, by bisection.

    SciPy has this, but importing it takes as long as measuring a few cells.
    """
    low, high = 0.0, math.pi / 2  # the search is over atan(t), which is bounded
    for _ in range(50):
        middle = (low + high) / 2
        if _t_coverage(math.tan(middle), df) < level:
            low = middle
        else:
            high = middle
    return math.tan(low)


def log_ratios(top: Sequence[float], bottom: Sequence[float]) -> list[float]:
    """Returns log(top / bottom) for each round."""
    return [math.log(a / b) for a, b in zip(top, bottom, strict=True)]


def ratio(log_ratios: Sequence[float], spread: float = 0.0, level: float = NOMINAL_LEVEL) -> Ratio:
    """Returns the geometric mean of the replicates' ratios, with a t interval.

    `spread` is the standard deviation of an error that all replicates share, such as the difference
    between two templates. More replicates cannot reveal it, so it is added to the interval.
    """
    centre, count = fmean(log_ratios), len(log_ratios)
    if count < 2:
        return Ratio(math.exp(centre), None)
    half = t_quantile(level, count - 1) * stdev(log_ratios) / math.sqrt(count)
    half = min(math.hypot(half, 1.96 * spread), _MAX_LOG_HALF_WIDTH)
    return Ratio(math.exp(centre), (math.exp(centre - half), math.exp(centre + half)))


def is_drifting(times: Sequence[float]) -> bool:
    """Returns whether a child's turns are still getting faster or slower.

    They are if the last is 30% faster than every turn of the first half, or if the first third and
    the last third are more than 10% apart with no overlap. Many turns are first reduced to the
    medians of a dozen stretches, so that single noisy turns neither hide a drift nor look like one.
    """
    if len(times) >= 2 * _STRETCHES:
        edges = [len(times) * i // _STRETCHES for i in range(_STRETCHES + 1)]
        times = [median(times[start:end]) for start, end in itertools.pairwise(edges)]
    if len(times) < 2:
        return False
    if times[-1] < 0.7 * min(times[: (len(times) + 1) // 2]):
        return True
    if len(times) < 6:
        return False
    third = len(times) // 3
    first, last = times[:third], times[-third:]
    return min(first) > 1.1 * max(last) or min(last) > 1.1 * max(first)


def is_erratic(times: Sequence[float]) -> bool:
    """Returns whether the upper quartile of the times is more than twice the lower one."""
    ordered = sorted(times)
    quarter = len(ordered) // 4
    return quarter > 0 and ordered[-1 - quarter] > 2 * ordered[quarter]
