"""Decides which ways are worth trying, which go on to the final, and which wins."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from benchcell_child.contract.checks import CheckMethod
from benchcell_child.contract.workload import Workload

from ... import units
from ...results.records import Record, Status, is_fragile
from .table import WAY_BY_NAME, WAYS, Way

# About what a call of a compiled model spends outside its kernels. Any way may save that much,
# and on an accelerator, where launching kernels may be most of the time, half of a call.
_OVERHEAD_S = 100e-6
# A first look is one process, so a way this much slower than the leader may still be the fastest.
_FINAL_MARGIN = 1.2
_MOST_FINALISTS = 6


def applies(way: Way, workload: Workload) -> bool:
    """Whether a way of the table is meant for a group's mode, device and dtype."""
    if way.devices and workload.device_kind not in way.devices:
        return False
    if "dtype" in way.variant and workload.dtype not in ("native", "float32"):
        return False
    if workload.generates and way.variant["use"] not in ("eager", "inductor"):
        return False
    return way.trains or not workload.step.grad


def loses_precision(record: Record) -> bool:
    return (record.accuracy or {}).get("method") == CheckMethod.SNR


def has_random_weights(record: Record) -> bool:
    """Whether it is of a model by name that did not have its real weights."""
    return (record.evidence or {}).get("weights") == "random"


def may_win(record: Record) -> bool:
    """Whether its passing the check says that it will be right for the user's own data."""
    is_unjudged = loses_precision(record) and has_random_weights(record)
    return not (is_fragile(record) or is_unjudged or "cannot_save" in (record.evidence or {}))


def speedup_of(record: Record, baseline: str) -> float | None:
    """Returns a way's speed-up, or None unless it is proven right."""
    if record.status is not Status.OK:
        return None
    return 1.0 if record.fuser == baseline else record.speedup


def throughput_of(record: Record) -> float | None:
    """Returns the items a second, or if the model counts none, the rows of its batch."""
    batch = record.shape.get("batch")
    rows = batch if type(batch) is int else 1
    return record.items_per_s or (rows / record.time_s if record.time_s else None)


def interval_of(record: Record, baseline: str) -> tuple[float, float] | None:
    return (1.0, 1.0) if record.fuser == baseline else record.speedup_interval


def ranked(records: Iterable[Record], baseline: str, admit_loss: bool) -> list[Record]:
    """Returns the ways that may win, the fastest first."""
    able = [record for record in records if speedup_of(record, baseline) and may_win(record)]
    able = [record for record in able if admit_loss or not loses_precision(record)]
    return sorted(able, key=lambda record: -(speedup_of(record, baseline) or 0))


def why_not_try(
    way: Way, tried: Mapping[str, Record], passed_over: Iterable[str], baseline: str, floor: bool
) -> str | None:
    """Says why a way cannot be expected to win, if the ways before it show that.

    `passed_over` names those that were not tried for this reason, and `floor` says whether a
    bound admits reduced precision.
    """
    if way.needs_floor and has_random_weights(tried[baseline]):
        return "it reduces precision, which cannot be judged on random weights"
    if way.needs_floor and not floor:
        return "it reduces precision, so it needs --min-cosine, --max-score-drop or --min-snr-db"
    for name in way.needs:
        if name in passed_over:
            return f"it builds on {name}, which was not tried"
        if name in tried and tried[name].status is not Status.OK:
            return f"it builds on {name}, which is {_outcome(tried[name])}"
    if not (leaders := ranked(tried.values(), baseline, floor)):
        return None
    may_lead_to_loss = any(x.reduces_precision for x in WAYS if x is way or way.name in x.needs)
    if not may_lead_to_loss and _is_decided_by_int8(leaders[0], tried, baseline):
        return f"it keeps the precision, and int8 alone makes {leaders[0].fuser} twice as fast"
    call_s = tried[baseline].time_s or 0.0
    leader_s = call_s / (speedup_of(leaders[0], baseline) or 1.0)
    for name, gain in way.at_most.items():
        speedup = speedup_of(tried[name], baseline) if name in tried else None
        if speedup is None:
            continue
        # A compiler that loses to eager has made a bad choice, which this way may not make.
        start_s = call_s / (speedup if loses_precision(tried[name]) else max(speedup, 1.0))
        saved_s = _OVERHEAD_S if tried[name].device == "cpu" else start_s / 2
        if start_s / gain - saved_s >= leader_s:
            most = "no faster than" if gain == 1 else f"at most {gain:g} times as fast as"
            return f"it is expected to be {most} {name}, which is {units.ratio_text(speedup)}"
    return None


def _is_decided_by_int8(leader: Record, tried: Mapping[str, Record], baseline: str) -> bool:
    """Whether the float matrix products alone take longer than the leader's whole call.

    That is so if quantising them has halved the time, and no compiler makes them much faster.
    """
    way = WAY_BY_NAME.get(leader.fuser)
    if not (way and "quantize" in way.variant and (plain := tried.get(way.variant["use"]))):
        return False
    before = max(speedup_of(plain, baseline) or math.inf, 1.0)
    return (speedup_of(leader, baseline) or 0) >= 2 * before


def _outcome(record: Record) -> str:
    return {Status.ERROR: "an error", Status.FALLBACK: "a fallback"}.get(
        record.status, str(record.status)
    )


def finalists(records: Sequence[Record], baseline: str, admit_loss: bool) -> list[Record]:
    """Returns the ways besides the baseline that may be the fastest."""
    ranking = ranked(records, baseline, admit_loss)[:_MOST_FINALISTS]
    speedups = [speedup_of(record, baseline) or 0 for record in ranking]
    close = (x for x, own in zip(ranking, speedups) if own * _FINAL_MARGIN >= speedups[0])
    return [record for record in close if record.fuser != baseline]


def winner_and_ties(
    records: Iterable[Record], baseline: str, admit_loss: bool, behind: Collection[str] = ()
) -> tuple[Record | None, list[Record]]:
    """Returns the fastest of the ways that have an interval, and those that overlap with it.

    The baseline wins unless a way is shown to be faster than it. `behind` names the ways that a
    race has shown to be slower than another.
    """
    intervals = {
        record.fuser: (record, interval)
        for record in ranked(records, baseline, admit_loss)
        if (interval := interval_of(record, baseline))
    }
    if not intervals:
        return None, []
    able = [name for name, (_, (low, _)) in intervals.items() if low > 1]
    able = able or ([baseline] if baseline in intervals else list(intervals))
    winner, (least, _) = intervals[next((name for name in able if name not in behind), able[0])]
    level = (record for record, (_, high) in intervals.values() if high >= least)
    is_race = winner.fuser != baseline and winner.fuser not in behind
    return winner, [x for x in level if x is not winner and not (is_race and x.fuser in behind)]
