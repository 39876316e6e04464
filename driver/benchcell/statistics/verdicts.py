"""Gives a cell its verdict from its base and head records, and a comparison its exit code."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from benchcell_child.contract.outcomes import ReasonCode

from ..errors import ExitCode
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.records import Record, Status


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
        head = dataclasses.replace(
            head, baseline=None, baseline_fuser=None, speedup=None, speedup_interval=None
        )
    if decided := _by_status(base, head):
        verdict, reason = decided
        return Comparison(id=cell_id, verdict=verdict, reason=reason, base=base, head=head)
    assert speedup is not None
    ratio, interval = 1 / speedup, None
    if speedup_interval is not None:
        low_speedup, high_speedup = speedup_interval
        interval = (1 / high_speedup, 1 / low_speedup)
    verdict = by_ratio(ratio, interval, threshold)
    return Comparison(
        id=cell_id,
        verdict=verdict,
        reason=_ratio_reason(verdict, ratio, interval, threshold),
        time_ratio=ratio,
        time_ratio_interval=interval,
        base=base,
        head=head,
    )


def graph_break_counts(base: Record, head: Record) -> tuple[int, int]:
    """Returns the graph breaks of both records, counted in the same way.

    The first release saved dynamo's own counter as `graph_breaks`, and that counter misses many.
    Later records hold it as `graph_break_counter`, to be compared with such a record.
    """
    old, new = base.evidence or {}, head.evidence or {}
    key = "graph_breaks"
    if any(key in evidence and "graph_break_counter" not in evidence for evidence in (old, new)):
        key = "graph_break_counter"
    return (
        old.get(key, old.get("graph_breaks")) or 0,
        new.get(key, new.get("graph_breaks")) or 0,
    )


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
    base_breaks, head_breaks = graph_break_counts(base, head)
    if base_breaks == head_breaks:
        return same
    return dataclasses.replace(
        same,
        verdict=Verdict.BROKEN if head_breaks > base_breaks else Verdict.FIXED,
        reason=f"its graph breaks went from {base_breaks} to {head_breaks}",
    )


def exit_code(comparisons: Sequence[Comparison], strict: bool) -> ExitCode:
    """Returns the exit code of `compare` or `diff`."""
    verdicts = {comparison.verdict for comparison in comparisons}
    if verdicts.intersection(REGRESSIONS) or (strict and Verdict.FAILING in verdicts):
        return ExitCode.FAILED
    if not any(comparison.time_ratio for comparison in comparisons):
        return ExitCode.NO_ANSWER
    if strict and Verdict.INCONCLUSIVE in verdicts:
        return ExitCode.NO_ANSWER
    return ExitCode.OK
