"""Describes the causes of a slow-down, in the same words for every kind of report."""

from __future__ import annotations

from collections.abc import Sequence

from .. import units
from ..results.causes import Cause, CauseKind

_NAMES = {
    CauseKind.PYTHON: "Python",
    CauseKind.GRAPH_BREAK: "graph break",
    CauseKind.RECOMPILE: "recompile",
    CauseKind.OVERHEAD: "overhead",
}
_WHOLE_GAP = 1.15  # a larger sum is more than an error of measurement


def heading(causes: Sequence[Cause]) -> str:
    """Says how much of the gap the causes of one cell explain."""
    if not causes:
        return "no cause stands out from the noise"
    share = sum(cause.share for cause in causes)
    subject = "1 cause explains" if len(causes) == 1 else f"{len(causes)} causes explain"
    gap = f"the gap of {units.time_text(abs(causes[0].delta_s / (causes[0].share or 1)))}"
    if share > _WHOLE_GAP:
        return f"{subject} more than {gap}, because other parts make up for some of it"
    return f"{subject} {f'{share:.0%}' if share < 0.995 else 'all'} of {gap}"


def text(cause: Cause) -> str:
    """Describes a cause, as in `model.py:9: aten::mm +1.20 ms (+1.10 ms to +1.30 ms), ...`."""
    low, high = map(_signed, cause.delta_interval)
    title = _NAMES.get(cause.kind, cause.name)
    start = f"{cause.location}: " if cause.location else ""
    facts = [
        cause.name if cause.kind in _NAMES else None,
        _change("calls", _count(cause.base_calls), _count(cause.head_calls)),
        _change("inputs", cause.base_shapes, cause.head_shapes),
        cause.detail,
    ]
    numbers = f"{_signed(cause.delta_s)} ({low} to {high}), {cause.share:.0%}"
    return "; ".join([f"{start}{title} {numbers}", *filter(None, facts)])


def _signed(seconds: float) -> str:
    return f"{'-' if seconds < 0 else '+'}{units.time_text(abs(seconds))}"


def _count(calls: float | None) -> str | None:
    return None if calls is None else f"{round(calls, 2):g}"


def _change(label: str, base: str | None, head: str | None) -> str | None:
    if base and head and base != head:
        return f"{label} {base} -> {head}"
    return f"{label} {head or base}" if head or base else None
