"""Decides which ways are worth trying, which go on to the final, and which wins."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from benchcell_child.contract.checks import CheckMethod
from benchcell_child.contract.workload import Workload

from ... import units
from ...results.records import Record, Status, is_fragile
from .table import Way

# About what a call of a compiled model spends outside its kernels. Any way may save that much,
# and on an accelerator, where launching kernels may be most of the time, half of a call.
_OVERHEAD_S = 100e-6
# A first look is one process, so a way this much slower than the leader may still be the fastest.
_FINAL_MARGIN = 1.12
_MOST_FINALISTS = 4  # among all ways, and again among those that lose no precision


def applies(way: Way, workload: Workload) -> bool:
    """Whether a way of the table is meant for a group's mode, device and dtype."""
    if way.devices and workload.device_kind not in way.devices:
        return False
    if "dtype" in way.variant and workload.dtype not in ("native", "float32"):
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
    return not (is_fragile(record) or is_unjudged)


def speedup_of(record: Record, baseline: str) -> float | None:
    """Returns a way's speed-up, or None unless it is proven right."""
    if record.status is not Status.OK:
        return None
    return 1.0 if record.fuser == baseline else record.speedup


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

    `passed_over` names those that were not tried for this reason, and `floor` is --min-snr-db.
    """
    if way.needs_floor and has_random_weights(tried[baseline]):
        return "it reduces precision, which cannot be judged on random weights"
    if way.needs_floor and not floor:
        return "it reduces precision, so it needs --min-snr-db"
    for name in way.needs:
        if name in passed_over:
            return f"it builds on {name}, which was not tried"
        if name in tried and tried[name].status is not Status.OK:
            return f"it builds on {name}, which is {_outcome(tried[name])}"
    # A way that keeps the precision only has to beat the others that do.
    leader = ranked(tried.values(), baseline, admit_loss=floor and way.reduces_precision)[0]
    call_s = tried[baseline].time_s or 0.0
    leader_s = call_s / (speedup_of(leader, baseline) or 1.0)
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


def _outcome(record: Record) -> str:
    return {Status.ERROR: "an error", Status.FALLBACK: "a fallback"}.get(
        record.status, str(record.status)
    )


def finalists(records: Sequence[Record], baseline: str, admit_loss: bool) -> list[Record]:
    """Returns the ways besides the baseline that may be the fastest, with or without a loss."""
    chosen: dict[str, Record] = {}
    for ranking in (ranked(records, baseline, admit_loss), ranked(records, baseline, False)):
        for record in ranking[:_MOST_FINALISTS]:
            lead = (speedup_of(ranking[0], baseline) or 0) / (speedup_of(record, baseline) or 1)
            if lead <= _FINAL_MARGIN and record.fuser != baseline:
                chosen[record.fuser] = record
    return list(chosen.values())


def winner_and_ties(
    records: Iterable[Record], baseline: str, admit_loss: bool
) -> tuple[Record | None, list[Record]]:
    """Returns the fastest of the ways that have an interval, and those that overlap with it.

    The baseline wins if it is one of those, because nothing shows that changing is worthwhile.
    """
    intervals = {
        record.fuser: (record, interval)
        for record in ranked(records, baseline, admit_loss)
        if (interval := interval_of(record, baseline))
    }
    if not intervals:
        return None, []
    best, (best_low, _) = next(iter(intervals.values()))
    level = [record for record, (_, high) in intervals.values() if high >= best_low]
    winner = next((record for record in level if record.fuser == baseline), best)
    return winner, [record for record in level if record is not winner]
