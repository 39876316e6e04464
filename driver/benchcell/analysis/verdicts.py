"""Gives a cell its verdict from its base and head records, and a comparison its exit code."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from statistics import median

from benchcell_child.contract.outcomes import ReasonCode

from ..errors import ExitCode
from ..metrics import GATE_METRICS, GRAPH_BREAKS_GATE, MEAN_GATE, OUTPUT_GATE, P99_GATE
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.metric_changes import MetricChange, MetricVerdict
from ..results.records import Record, Status, WarningCode, has_warning

_LOSS, _LOSS_WITHOUT_AN_INTERVAL = 0.02, 0.1  # in time, of a fuser against its baseline


def _exists(record: Record | None) -> bool:
    """Whether the side has this cell. It does not if the model's function was not found."""
    return record is not None and record.reason_code != ReasonCode.NOT_FOUND


def _status_text(record: Record) -> str:
    return f"{record.status}: {record.reason}"


def _by_status(base: Record | None, head: Record | None) -> tuple[Verdict, str] | None:
    """Returns the verdict and reason that the statuses give, or None if both sides are `ok`."""
    if base is None or (_exists(head) and not _exists(base)):
        failure = f", and is {_status_text(head)}" if head and head.status.failed else ""
        return Verdict.ADDED, f"it exists only on the head side{failure}"
    if head is None or (_exists(base) and not _exists(head)):
        return Verdict.REMOVED, "it exists only on the base side"
    if base.status is Status.OK and head.status is Status.OK:
        return None
    if base.status is Status.OK:
        return Verdict.BROKEN, f"it is now {_status_text(head)}"
    if head.status is Status.OK:
        return Verdict.FIXED, f"it was {_status_text(base)}"
    verdict = Verdict.FAILING if base.status.failed or head.status.failed else Verdict.SKIPPED
    if base.status is head.status:
        return verdict, f"on both sides it is {_status_text(head)}"
    return verdict, f"it was {base.status}, and is now {_status_text(head)}"


def by_ratio(ratio: float, interval: tuple[float, float] | None, threshold: float) -> Verdict:
    """Returns the verdict for the head's time over the base's.

    `slower` and `faster` need a ratio beyond the threshold, and an interval that excludes 1.
    `same` needs the whole interval to be within the threshold.
    """
    if interval is None:
        return Verdict.INCONCLUSIVE
    low, high = interval
    bound = 1 + threshold
    if ratio > bound and low > 1:
        return Verdict.SLOWER
    if ratio < 1 / bound and high < 1:
        return Verdict.FASTER
    if low >= 1 / bound and high <= bound:
        return Verdict.SAME
    return Verdict.INCONCLUSIVE


def loses(speedup: float | None, interval: tuple[float, float] | None) -> bool:
    """Whether a fuser is clearly slower than its baseline, by enough to be worth explaining."""
    if speedup is None:
        return False
    if interval is None:
        return speedup < 1 / (1 + _LOSS_WITHOUT_AN_INTERVAL)
    return by_ratio(1 / speedup, (1 / interval[1], 1 / interval[0]), _LOSS) is Verdict.SLOWER


def stand_apart(base: Sequence[float], head: Sequence[float]) -> bool:
    """Whether the gap between two sides' values is wider than the range of the steadier side.

    If the sides are timed one after the other, that range shows how far the machine drifted.
    """
    gap = max(min(head) / max(base), min(base) / max(head))
    return gap > min(max(base) / min(base), max(head) / min(head))


def _may_be_drift(base: Record, head: Record) -> bool:
    """Whether the sides did not take turns, and differ no more than the machine drifted."""
    if not has_warning(head, WarningCode.NOT_INTERLEAVED):
        return False
    base_s, head_s = (
        [median(process.samples_s) for process in record.processes] for record in (base, head)
    )
    return not stand_apart(base_s, head_s)


def _ratio_reason(
    verdict: Verdict, ratio: float, interval: tuple[float, float] | None, threshold: float
) -> str | None:
    threshold_text = f"{threshold * 100:.3g}%"
    if interval is None:
        return "it works on both sides; one replicate cannot show whether its time changed"
    if verdict is Verdict.SLOWER:
        return f"it takes {ratio - 1:.1%} more time; the threshold is {threshold_text}"
    if verdict is Verdict.FASTER:
        return f"it takes {1 - ratio:.1%} less time"
    if verdict is Verdict.INCONCLUSIVE:
        return f"the interval crosses the {threshold_text} threshold; raise it or `budget`"
    return None


def in_turns(
    cell_id: str, base: Record | None, head: Record | None, threshold: float
) -> Comparison:
    """Compares two records that were timed in turns, with the base as the head's baseline."""
    speedup, speedup_interval = None, None
    if head is not None:
        # The comparison holds this as a time ratio, so the head's record does not repeat it.
        speedup, speedup_interval = head.speedup, head.speedup_interval
        head = replace(
            head, baseline=None, baseline_fuser=None, speedup=None, speedup_interval=None
        )
    if decided := _by_status(base, head):
        verdict, reason = decided
        return Comparison(id=cell_id, verdict=verdict, reason=reason, base=base, head=head)
    assert base is not None and head is not None and speedup is not None
    ratio, interval = 1 / speedup, None
    if speedup_interval is not None:
        low_speedup, high_speedup = speedup_interval
        interval = (1 / high_speedup, 1 / low_speedup)
    verdict = by_ratio(ratio, interval, threshold)
    explanation = _ratio_reason(verdict, ratio, interval, threshold)
    if verdict in (Verdict.SLOWER, Verdict.FASTER) and _may_be_drift(base, head):
        verdict = Verdict.INCONCLUSIVE
        explanation = (
            "the sides could not take turns, and the machine's drift may explain the change"
        )
    return Comparison(
        id=cell_id,
        verdict=verdict,
        reason=explanation,
        time_ratio=ratio,
        time_ratio_interval=interval,
        base=base,
        head=head,
    )


def with_metrics(
    comparison: Comparison, changes: Mapping[str, MetricChange], named: Collection[str]
) -> Comparison:
    """Adds the other metrics to a verdict on the time. `named` are those that `gate` names."""
    gated = {name: change.verdict for name, change in changes.items() if change.gated}
    verdict, mean = comparison.verdict, gated.get(MEAN_GATE.name)
    is_open = any(gated.get(name) is MetricVerdict.INCONCLUSIVE for name in named)
    if verdict is Verdict.SLOWER or mean is MetricVerdict.WORSE:
        verdict = Verdict.SLOWER
    elif MetricVerdict.WORSE in gated.values():
        verdict = Verdict.WORSE
    elif is_open:
        verdict = Verdict.INCONCLUSIVE
    elif verdict is Verdict.SAME and mean is MetricVerdict.BETTER:
        verdict = Verdict.FASTER
    judged = replace(
        comparison, verdict=verdict, time_verdict=comparison.verdict, metrics=dict(changes)
    )
    notes = [change.text(name) for name, change in notable_changes(judged).items()]
    # The numbers speak for a time that is not what the verdict is about.
    reasons = [comparison.reason, *notes] if verdict is comparison.verdict else notes
    return replace(judged, reason="; ".join(filter(None, reasons)) or None)


def is_time_open(comparison: Comparison) -> bool:
    """Whether the median time was left undecided, whatever the other metrics gave."""
    return (comparison.time_verdict or comparison.verdict) is Verdict.INCONCLUSIVE


def notable_changes(comparison: Comparison) -> dict[str, MetricChange]:
    """Returns the metrics that a reader must be told about, those that are worse first."""
    notable = {}
    for name in GATE_METRICS:
        if (change := comparison.metrics.get(name)) is None:
            continue
        if change.is_clear:
            is_notable = not _follows_the_time(name, change, comparison)
        elif change.verdict is MetricVerdict.SAME:
            is_notable = False
        elif name == MEAN_GATE.name:  # it is gated in every job, and often a little uncertain
            beyond_the_median = (change.ratio or 1) / max(comparison.time_ratio or 1, 1)
            may_be_why = comparison.verdict is Verdict.INCONCLUSIVE and not is_time_open(comparison)
            is_notable = may_be_why or beyond_the_median > 1 + (change.threshold or 0)
        else:
            is_notable = change.gated or name == OUTPUT_GATE.name
        if is_notable:
            notable[name] = change
    return dict(sorted(notable.items(), key=lambda item: item[1].verdict != MetricVerdict.WORSE))


def _follows_the_time(name: str, change: MetricChange, comparison: Comparison) -> bool:
    """Whether the mean or p99 changed only because every call did, as the verdict already says."""
    ratio, interval = comparison.time_ratio, comparison.time_ratio_interval
    if name not in (MEAN_GATE.name, P99_GATE.name) or not (ratio and change.ratio):
        return False
    threshold = change.threshold or 0
    time_verdict = by_ratio(ratio, interval, threshold)
    is_told = time_verdict is comparison.verdict and time_verdict in (
        Verdict.SLOWER,
        Verdict.FASTER,
    )
    return is_told and 1 / (1 + threshold) < change.ratio / ratio < 1 + threshold


def by_count(base: int, head: int, gated: bool, allowed: float = 0) -> MetricChange:
    """Returns the verdict for graph breaks, of which the head may have `allowed` more."""
    verdict = MetricVerdict.SAME
    if head > base + allowed:
        verdict = MetricVerdict.WORSE
    elif head < base:
        verdict = MetricVerdict.BETTER
    return MetricChange(verdict=verdict, gated=gated, base=base, head=head)


def are_breaks_comparable(base: Record, head: Record) -> bool:
    """Whether two records counted their graph breaks in the same way, or one has no graphs."""
    counted = [one for one in (base.evidence, head.evidence) if one and "graph_breaks" in one]
    return len({one.get("graph_breaks_counted_by") for one in counted}) < 2


def compare_saved(cell_id: str, base: Record | None, head: Record | None) -> Comparison:
    """Compares the statuses and graph breaks of two records from separate runs.

    Their times were not taken in turns, so the time ratio is reported but decides nothing.
    """
    if decided := _by_status(base, head):
        verdict, reason = decided
        return Comparison(id=cell_id, verdict=verdict, reason=reason, base=base, head=head)
    assert base is not None and head is not None
    time_ratio = head.time_s / base.time_s if head.time_s and base.time_s else None
    same = Comparison(id=cell_id, verdict=Verdict.SAME, time_ratio=time_ratio, base=base, head=head)
    counts = [(record.evidence or {}).get("graph_breaks") for record in (base, head)]
    if counts == [None, None]:
        return same
    if not are_breaks_comparable(base, head):
        reason = "its graph breaks are not compared, because two releases counted them differently"
        return replace(same, reason=reason)
    base_breaks, head_breaks = (count or 0 for count in counts)
    change = by_count(base_breaks, head_breaks, gated=True)
    same = replace(same, metrics={GRAPH_BREAKS_GATE.name: change})
    if base_breaks == head_breaks:
        return same
    return replace(
        same,
        verdict=Verdict.BROKEN if head_breaks > base_breaks else Verdict.FIXED,
        reason=f"its graph breaks went from {base_breaks} to {head_breaks}",
    )


def is_new_and_failing(comparison: Comparison) -> bool:
    """Whether the cell exists only on the head side, and fails there."""
    head = comparison.head
    return comparison.verdict is Verdict.ADDED and head is not None and head.status.failed


def exit_code(comparisons: Sequence[Comparison], strict: bool) -> ExitCode:
    """Returns the exit code of `compare` or `diff`."""
    verdicts = {comparison.verdict for comparison in comparisons}
    has_failure = Verdict.FAILING in verdicts or any(map(is_new_and_failing, comparisons))
    if verdicts.intersection(REGRESSIONS) or (strict and has_failure):
        return ExitCode.FAILED
    if not any(comparison.time_ratio for comparison in comparisons):
        return ExitCode.NO_ANSWER
    if strict and Verdict.INCONCLUSIVE in verdicts:
        return ExitCode.NO_ANSWER
    return ExitCode.OK
