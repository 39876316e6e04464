"""Decides how many rounds a replicate gets, so that time goes where the variance is.

More rounds average out the noise within a process, and only more processes average out the
differences between them. Kalibera and Jones, "Rigorous Benchmarking in Reasonable Time" (2013),
give the number of rounds that narrows the interval fastest.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, quantiles, variance

# Until replicates show otherwise, two processes are taken to differ by this standard deviation, as
# a log ratio. That guess counts for as much as this many replicates.
_USUAL_PROCESS_SPREAD, _GUESS_WEIGHT = 0.006, 4
# For normal data, the median's standard error is this times the interquartile range over sqrt(n).
_MEDIAN_ERROR_PER_IQR = 1.253 / 1.349


def median_error(log_ratios: Sequence[float]) -> float:
    """Returns the standard error of the median of one replicate's rounds."""
    if len(log_ratios) < 2:
        return 0.0
    low, _, high = quantiles(log_ratios, n=4)
    return _MEDIAN_ERROR_PER_IQR * (high - low) / math.sqrt(len(log_ratios))


def process_spread(log_ratios: Sequence[float], errors: Sequence[float]) -> float:
    """Returns how much replicates differ beyond what the noise within each one explains.

    `errors` holds the standard error of each replicate's log ratio.
    """
    weight = max(len(log_ratios) - 1, 0)
    seen = max(variance(log_ratios) - fmean(e**2 for e in errors), 0.0) if weight else 0.0
    total = weight * seen + _GUESS_WEIGHT * _USUAL_PROCESS_SPREAD**2
    return math.sqrt(total / (weight + _GUESS_WEIGHT))


def best_rounds(
    round_spread: float, process_spread: float, round_s: float, process_s: float
) -> float:
    """Returns the number of rounds after which a new process gains more than another round."""
    return round_spread / process_spread * math.sqrt(process_s / round_s)
