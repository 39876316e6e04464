"""Decides whether a step shows a good version or a bad one, and how firmly.

Changes are handled as log ratios whose sign is chosen so that the change looked for is positive.
A cell's "gap" is its reading between the two ends of the range that is being searched.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from benchcell_child.contract.outcomes import Word

from ...cells import Cutoff
from ...metrics import GATE_METRICS, MEAN_GATE, TIME
from ...results.bisects import Reading
from ...results.comparisons import Verdict
from ...results.metric_changes import MetricVerdict

# An interval may reach across the cut-off by this share of it. Without such a margin, a version
# that lies at the cut-off could never be decided.
_MARGIN = 1 / 3
_DECIDED = (Verdict.SAME, Verdict.SLOWER, Verdict.FASTER, MetricVerdict.BETTER)


class Outcome(Word):
    """What a step says about its head."""

    GOOD = "good"
    BAD = "bad"
    INCONCLUSIVE = "inconclusive"
    UNTESTABLE = "untestable"


def goal_of(regression: str) -> tuple[str, str]:
    """Returns the verdict that a value of --for looks for, and the metric that it starts with."""
    if regression not in GATE_METRICS:
        return regression, TIME.name
    return Verdict.SLOWER if regression == MEAN_GATE.name else MetricVerdict.WORSE, regression


def size_of(reading: Reading, fault: str) -> float | None:
    """Returns how far a reading has moved in the direction of `fault`, if it has a size."""
    if reading.ratio and reading.interval:
        return _sign(fault) * math.log(reading.ratio)
    return None


def candidate_cutoffs(gap: Reading, fault: str) -> Sequence[Cutoff | None]:
    """Returns the cut-offs to search with, in order. There is None for a change without a size.

    The first is the threshold, or half of the gap if that is less, so that the earliest culprit is
    found first. A version under it need only be clearly under half of the gap, which takes few
    replicates if the gap is wide. If that search ends in a gradual drift, half of a wide gap is
    tried next, since a sharp step may come later.
    """
    size = size_of(gap, fault)
    if size is None:
        return [None]
    half, threshold = size / 2, math.log1p(gap.threshold)
    levels = [threshold, half] if half > 2 * threshold else [min(threshold, half)]
    return [
        _cutoff(fault, level, level * (1 - _MARGIN), max(level * (1 + _MARGIN), half))
        for level in levels
    ]


def confirming_cutoff(gap: Reading, fault: str) -> Cutoff | None:
    """Returns the cut-off for a culprit against its parent, which is half of the candidates'."""
    size = size_of(gap, fault)
    if size is None:
        return None
    level = min(math.log1p(gap.threshold), size / 2)
    return _cutoff(fault, level / 2, level / 2 * (1 - _MARGIN), level)


def outcome_of(reading: Reading | None, fault: str, cutoff: Cutoff | None) -> Outcome:
    """Judges one reading. Without a cut-off, its verdict decides."""
    if reading is None:
        return Outcome.UNTESTABLE
    if cutoff and reading.ratio and reading.interval:
        is_over = cutoff.is_exceeded(reading.ratio, reading.interval)
        if is_over is None:
            return Outcome.INCONCLUSIVE
        return Outcome.BAD if is_over == (_sign(fault) > 0) else Outcome.GOOD
    if reading.verdict == fault:
        return Outcome.BAD
    if fault == Verdict.BROKEN:
        return Outcome.GOOD if reading.ratio else Outcome.UNTESTABLE
    if reading.verdict == Verdict.INCONCLUSIVE:
        return Outcome.INCONCLUSIVE
    return Outcome.GOOD if reading.verdict in _DECIDED else Outcome.UNTESTABLE


def firmness(reading: Reading, cutoff: Cutoff | None) -> float:
    """Returns how far a reading is from the cut-off, in half-widths of its interval."""
    if not (cutoff and reading.ratio and reading.interval):
        return math.inf
    low, high = reading.interval
    distance = abs(math.log(reading.ratio / cutoff.ratio))
    return 2 * distance / math.log(high / low) if 0 < low < high else math.inf


def _sign(fault: str) -> int:
    return -1 if fault == Verdict.FASTER else 1


def _cutoff(fault: str, level: float, bad_from: float, good_up_to: float) -> Cutoff:
    low, ratio, high = sorted(
        math.exp(_sign(fault) * size) for size in (bad_from, level, good_up_to)
    )
    return Cutoff(ratio, low, high)
