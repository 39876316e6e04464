"""Writes the remarks that go with a record: where it failed, and its graph breaks."""

from __future__ import annotations

from benchcell_child.contract.outcomes import Phase

from .. import units
from ..cells import FuserKind
from ..results.records import Latency, Record
from . import accuracy, summary

_MOST_BREAKS_LISTED = 3
_LONGEST_BREAK = 130
_WAITING_SHOWS = 1.1  # a percentile by the wall clock, over that without waits for a CPU


def when_it_failed(record: Record) -> str:
    """Names a record's phase, as in `in phase build`. Empty if it has none.

    The phase `compile` includes the first calls, which is all of it for a cell without a compiler.
    """
    if record.phase is None:
        return ""
    if record.phase == Phase.COMPILE:
        if record.fuser_kind in (FuserKind.EAGER, FuserKind.FUNCTION):
            return "in its first calls"
        if record.fuser_kind != FuserKind.COMPILER:
            return "in its set-up or first calls"  # it may have compiled nothing
    return f"in phase {record.phase}"


def graph_breaks(record: Record) -> int:
    return (record.evidence or {}).get("graph_breaks") or 0


def footnotes(record: Record) -> list[str]:
    """Returns graph breaks, a variant's own axes, what the check left out, and waits for a CPU."""
    reasons = (record.evidence or {}).get("graph_break_reasons") or []
    listed = reasons[:_MOST_BREAKS_LISTED]
    texts = [f"graph break: {units.cut(reason, _LONGEST_BREAK)}" for reason in listed]
    if len(reasons) > _MOST_BREAKS_LISTED:
        unlisted = max(graph_breaks(record), len(reasons)) - _MOST_BREAKS_LISTED
        more = units.count_text(unlisted, "more graph break")
        texts.append(f"{more}; see `graph_break_reasons` in results.jsonl")
    if own := summary.own_settings(record):
        texts.append(f"with {' and '.join(own)}")
    if note := accuracy.note(record):
        texts.append(note)
    if record.latency and record.wall_latency and _differ(record.latency, record.wall_latency):
        texts.append(f"by the wall clock, with waits for a CPU: {_listed(record.wall_latency)}")
    return texts


def latency_text(record: Record) -> str:
    """Lists the percentiles of a record's single calls. Empty if none were timed."""
    if (latency := record.latency) is None:
        return ""
    return f"over {units.count_text(latency.calls, 'call')}: {_listed(latency)}"


def percentiles(latency: Latency) -> dict[str, float]:
    times = {"p50": latency.p50_s, "p90": latency.p90_s, "p99": latency.p99_s, "max": latency.max_s}
    return {name: seconds for name, seconds in times.items() if seconds is not None}


def _listed(latency: Latency) -> str:
    return ", ".join(f"{name} {units.time_text(s)}" for name, s in percentiles(latency).items())


def _differ(own: Latency, wall: Latency) -> bool:
    """Whether waiting changed a percentile. One call's wait changes the maximum on any machine."""
    pairs = list(zip(percentiles(own).values(), percentiles(wall).values()))
    return any(wall_s > _WAITING_SHOWS * own_s for own_s, wall_s in pairs[:-1] or pairs)
