"""Computes percentiles of the times of single calls."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..results.records import Latency

_FEWEST_BEYOND = 10  # a percentile with fewer calls beyond it is mostly chance


def _rank(count: int, percent: int) -> int:
    return math.ceil(count * percent / 100)


def percentile(times: Sequence[float], percent: int) -> float:
    """Returns the shortest of the times that at least this share of the calls do not exceed."""
    return sorted(times)[_rank(len(times), percent) - 1]


def latency_of(times: Sequence[float]) -> Latency | None:
    """Returns a record's `latency`, or None if no single call was timed."""
    if not times:
        return None
    p50_s, p90_s, p99_s = (
        percentile(times, percent)
        if len(times) - _rank(len(times), percent) >= _FEWEST_BEYOND
        else None
        for percent in (50, 90, 99)
    )
    return Latency(len(times), p50_s, p90_s, p99_s, max(times))
