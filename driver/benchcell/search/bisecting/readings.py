"""Takes from a cell's comparison the one metric that a bisect follows."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.verdicts import by_ratio
from ...cells import Cutoff
from ...metrics import GATE_METRICS, MEAN_GATE, TIME
from ...results.bisects import Reading
from ...results.comparisons import Comparison, Verdict
from ...results.metric_changes import MetricChange, MetricVerdict
from .outcomes import Outcome, goal_of, outcome_of

_VERDICTS_OF_THE_MEAN = {MetricVerdict.WORSE: Verdict.SLOWER, MetricVerdict.BETTER: Verdict.FASTER}


def reading_of(comparison: Comparison, metric: str, time_threshold: float) -> Reading:
    """Returns one metric's reading. If a side did not run, it has the cell's verdict."""
    if comparison.time_ratio is None:
        return Reading(comparison.verdict, time_threshold, reason=comparison.reason, metric=metric)
    if metric == TIME.name:
        return _time_reading(comparison, comparison.time_ratio, time_threshold)
    row, change = GATE_METRICS[metric], comparison.metrics.get(metric)
    if change is None:
        return Reading(Verdict.SKIPPED, 0.0, reason=f"it has no {row.label}", metric=metric)
    threshold = change.threshold or 0.0
    if change.verdict is MetricVerdict.INCONCLUSIVE and _seems_changed(change, threshold):
        return Reading(change.verdict, threshold, reason=change.reason, metric=metric)
    verdicts = _VERDICTS_OF_THE_MEAN if row is MEAN_GATE else {}
    return Reading(
        verdict=verdicts.get(change.verdict, change.verdict),
        threshold=threshold,
        ratio=change.ratio,
        interval=change.interval,
        reason=change.reason,
        metric=metric,
        base=change.base,
        head=change.head,
    )


def mean_beside_the_time(comparison: Comparison) -> Reading | None:
    """Returns the mean's reading, unless it is inconclusive and shows no sign of a change.

    The mean is often a little uncertain, and that should not hold up a search for the time.
    """
    change = comparison.metrics.get(MEAN_GATE.name)
    if change is None or change.ratio is None:
        return None
    is_small = max(change.ratio, 1 / change.ratio) <= 1 + (change.threshold or 0)
    if change.verdict is MetricVerdict.INCONCLUSIVE and is_small:
        return None
    return reading_of(comparison, MEAN_GATE.name, 0.0)


def _time_reading(comparison: Comparison, ratio: float, threshold: float) -> Reading:
    """Returns the median's own verdict, which the cell's may not be: that covers the mean too."""
    verdict = by_ratio(ratio, comparison.time_ratio_interval, threshold)
    if comparison.verdict is Verdict.INCONCLUSIVE and verdict in (Verdict.SLOWER, Verdict.FASTER):
        return Reading(Verdict.INCONCLUSIVE, threshold, reason=comparison.reason)  # it may be drift
    return Reading(
        verdict=verdict,
        threshold=threshold,
        ratio=ratio,
        interval=comparison.time_ratio_interval,
        reason=comparison.reason if verdict is comparison.verdict else None,
        base=comparison.base.time_s if comparison.base else None,
        head=comparison.head.time_s if comparison.head else None,
    )


def _seems_changed(change: MetricChange, threshold: float) -> bool:
    """Whether the numbers alone show a change. If the verdict does not, they cannot be trusted."""
    if change.ratio is None:
        return False
    return by_ratio(change.ratio, change.interval, threshold) in (Verdict.SLOWER, Verdict.FASTER)


def judged(reading: Reading, fault: str, cutoff: Cutoff | None) -> Reading:
    """Returns the reading with the verdict that it has at a step's cut-off."""
    if cutoff is None or reading.interval is None:
        return reading
    outcome = outcome_of(reading, fault, cutoff)
    if outcome is not outcome_of(reading, fault, None):
        verdicts = {Outcome.BAD: fault, Outcome.GOOD: Verdict.SAME}
        reading = replace(reading, verdict=verdicts.get(outcome, Verdict.INCONCLUSIVE), reason=None)
    return replace(reading, threshold=cutoff.threshold)


def outcome_of_cell(comparison: Comparison, regression: str, threshold: float) -> Outcome | None:
    """Judges a cell at its own thresholds. None means that it could not have shown the change."""
    fault, metric = goal_of(regression)
    readings = [reading_of(comparison, metric, threshold)]
    if metric == TIME.name and (mean := mean_beside_the_time(comparison)):
        readings.append(mean)
    if readings[0].verdict in (Verdict.ADDED, Verdict.FIXED, Verdict.FAILING, Verdict.SKIPPED):
        return None
    outcomes = {outcome_of(reading, fault, None) for reading in readings}
    worst_first = (Outcome.BAD, Outcome.UNTESTABLE, Outcome.INCONCLUSIVE, Outcome.GOOD)
    return next(outcome for outcome in worst_first if outcome in outcomes)
