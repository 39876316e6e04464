"""What two records of one cell say. Pure."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from benchcell_child.contract.outcomes import ReasonCode

from ..errors import ExitCode
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.records import Record, Status


def _exists(record: Record | None) -> bool:
    return record is not None and record.reason_code != ReasonCode.NOT_FOUND


def _state(record: Record) -> str:
    return f"{record.status}: {record.reason}"


def _by_status(base: Record | None, head: Record | None) -> tuple[Verdict, str] | None:
    """None where both are `ok`."""
    if base is None or (_exists(head) and not _exists(base)):
        failure = f", and is {_state(head)}" if head and head.status.failed else ""
        return Verdict.ADDED, f"it exists only on the head side{failure}"
    if head is None or (_exists(base) and not _exists(head)):
        return Verdict.REMOVED, "it exists only on the base side"
    if base.status is Status.OK:
        return None if head.status is Status.OK else (Verdict.BROKEN, f"it is now {_state(head)}")
    if head.status is Status.OK:
        return Verdict.FIXED, f"it was {_state(base)}"
    verdict = Verdict.FAILING if base.status.failed or head.status.failed else Verdict.SKIPPED
    if base.status is head.status:
        return verdict, f"on both sides it is {_state(head)}"
    return verdict, f"it was {base.status}, and is now {_state(head)}"


def by_ratio(ratio: float, interval: tuple[float, float] | None, threshold: float) -> Verdict:
    if interval is not None:
        (low, high), bound = interval, 1 + threshold
        if ratio > bound and low > 1:
            return Verdict.SLOWER
        if ratio < 1 / bound and high < 1:
            return Verdict.FASTER
        if low >= 1 / bound and high <= bound:
            return Verdict.SAME
    return Verdict.INCONCLUSIVE


def in_turns(
    cell_id: str, base: Record | None, head: Record | None, threshold: float
) -> Comparison:
    """The head was measured with the base as its baseline."""
    speedup, span = (head.speedup, head.speedup_interval) if head else (None, None)
    head = head and dataclasses.replace(head, baseline=None, speedup=None, speedup_interval=None)
    if found := _by_status(base, head):
        return Comparison(id=cell_id, verdict=found[0], reason=found[1], base=base, head=head)
    assert speedup is not None
    ratio, interval = 1 / speedup, span and (1 / span[1], 1 / span[0])
    verdict, limit = by_ratio(ratio, interval, threshold), f"{threshold * 100:.3g}%"
    reasons = {
        Verdict.SLOWER: f"it takes {ratio - 1:.1%} more time; the threshold is {limit}",
        Verdict.FASTER: f"it takes {1 - ratio:.1%} less time",
        Verdict.INCONCLUSIVE: f"the interval crosses the {limit} threshold; raise it or `budget`",
    }
    return Comparison(
        id=cell_id,
        verdict=verdict,
        reason=reasons.get(verdict),
        time_ratio=ratio,
        time_ratio_interval=interval,
        base=base,
        head=head,
    )


def compare_saved(cell_id: str, base: Record | None, head: Record | None) -> Comparison:
    """For saved runs. Their times were not taken in turns, so the ratio decides nothing."""
    if found := _by_status(base, head):
        return Comparison(id=cell_id, verdict=found[0], reason=found[1], base=base, head=head)
    assert base is not None and head is not None
    old, new = ((record.evidence or {}).get("graph_breaks") or 0 for record in (base, head))
    verdict = Verdict.SAME if old == new else Verdict.BROKEN if new > old else Verdict.FIXED
    return Comparison(
        id=cell_id,
        verdict=verdict,
        reason=None if old == new else f"its graph breaks went from {old} to {new}",
        time_ratio=head.time_s / base.time_s if head.time_s and base.time_s else None,
        base=base,
        head=head,
    )


def exit_code(comparisons: Sequence[Comparison], strict: bool) -> ExitCode:
    found = {comparison.verdict for comparison in comparisons}
    if found & {*REGRESSIONS, *[Verdict.FAILING] * strict}:
        return ExitCode.FAILED
    if not any(comparison.time_ratio for comparison in comparisons):
        return ExitCode.NO_ANSWER
    return ExitCode.NO_ANSWER if strict and Verdict.INCONCLUSIVE in found else ExitCode.OK


def step_code(comparisons: Sequence[Comparison], fault: Verdict) -> ExitCode:
    """What git is told. A commit is good only if every cell that could show the fault is clear."""
    found = {comparison.verdict for comparison in comparisons}
    if fault in found:
        return ExitCode.FAILED
    doubts = {Verdict.BROKEN, Verdict.REMOVED}
    doubts |= {Verdict.INCONCLUSIVE} if fault is Verdict.SLOWER else set()
    return ExitCode.CANNOT_JUDGE if found & doubts else ExitCode.OK
