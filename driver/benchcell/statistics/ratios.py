"""Ratios and their intervals. The process is the sample, not the call."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev

# Stopping as soon as an interval is narrow makes it too narrow. This level restores 95%.
NOMINAL_LEVEL = 0.975


@dataclass(frozen=True)
class Ratio:
    value: float
    interval: tuple[float, float] | None

    @property
    def half_width(self) -> float:
        return math.inf if self.interval is None else self.interval[1] / self.value - 1


def _t_coverage(t: float, df: int) -> float:
    """P(|T| < t), by the finite series that holds for whole degrees of freedom."""
    angle = math.atan(t / math.sqrt(df))
    cos2 = math.cos(angle) ** 2
    term = total = 1.0
    for k in range(1 + df % 2, df - 2, 2):
        term *= cos2 * k / (k + 1)
        total += term
    if df % 2 == 0:
        return math.sin(angle) * total
    return 2 / math.pi * (angle + (math.sin(angle) * math.cos(angle) * total if df > 1 else 0))


@functools.cache
def t_quantile(level: float, df: int) -> float:
    """The t with P(|T| < t) = level. Importing SciPy for it would cost as much as a few cells."""
    low, high = 0.0, math.pi / 2
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if _t_coverage(math.tan(middle), df) < level else (low, middle)
    return math.tan(low)


def paired_log_ratio(top: Sequence[float], bottom: Sequence[float]) -> float:
    """One replicate's answer, from the turns of the same rounds."""
    return median(math.log(a / b) for a, b in zip(top, bottom, strict=True))


def ratio(log_ratios: Sequence[float], spread: float = 0.0, level: float = NOMINAL_LEVEL) -> Ratio:
    centre, count = fmean(log_ratios), len(log_ratios)
    if count < 2:
        return Ratio(math.exp(centre), None)
    half = t_quantile(level, count - 1) * stdev(log_ratios) / math.sqrt(count)
    half = min(math.hypot(half, 1.96 * spread), 50.0)
    return Ratio(math.exp(centre), (math.exp(centre - half), math.exp(centre + half)))


def is_drifting(times: Sequence[float]) -> bool:
    """Whether a child's turns are still getting faster, or slower."""
    if len(times) < 2:
        return False
    if times[-1] < 0.7 * min(times[: (len(times) + 1) // 2]):
        return True
    third = len(times) // 3
    if third < 1 or len(times) < 6:
        return False
    first, last = times[:third], times[-third:]
    return min(first) > 1.1 * max(last) or min(last) > 1.1 * max(first)


def is_erratic(times: Sequence[float]) -> bool:
    ordered = sorted(times)
    quarter = len(ordered) // 4
    return quarter > 0 and ordered[-1 - quarter] > 2 * ordered[quarter]
