"""Where a call's time goes, by operator."""

from __future__ import annotations

import json
from collections.abc import Mapping

from .. import units
from ..results.comparisons import OperatorChange
from .table import aligned
from .text import shortened

_OUTSIDE = "(outside any operator)"
_TOP, _TOP_CHANGES = 30, 5


def _per_call(profile: Mapping[str, str], time_s: float) -> dict[str, tuple[float, float]]:
    """Seconds and calls. The profile gives the shares, and the turns the whole."""
    operators = json.loads(profile["operators.json"])
    found = {one["name"]: (one["share"] * time_s, one["calls"]) for one in operators}
    return {**found, _OUTSIDE: (max(0.0, time_s - sum(s for s, _ in found.values())), 0)}


def with_table(profile: Mapping[str, str], time_s: float | None) -> dict[str, str]:
    if time_s is None or "operators.json" not in profile:
        return dict(profile)
    ranked = sorted(_per_call(profile, time_s).items(), key=lambda item: -item[1][0])
    rows = [
        {
            "operator": shortened(name, 60),
            "own time a call": units.time_text(seconds),
            "share": f"{seconds / time_s:.1%}",
            "calls": f"{calls:g}" if calls else "",
        }
        for name, (seconds, calls) in ranked[:_TOP]
    ]
    return {**profile, "operators.txt": "\n".join(aligned(rows, ["operator"])) + "\n"}


def changes(
    base: Mapping[str, str], base_s: float, head: Mapping[str, str], head_s: float
) -> tuple[OperatorChange, ...]:
    if "operators.json" not in base or "operators.json" not in head:
        return ()
    old, new = _per_call(base, base_s), _per_call(head, head_s)
    pairs = [(name, old.get(name, (0, 0)), new.get(name, (0, 0))) for name in {**old, **new}]
    found = [OperatorChange(name, a[0], b[0], a[1], b[1]) for name, a, b in pairs]
    found.sort(key=lambda change: -abs(change.head_s - change.base_s))
    step = abs(head_s - base_s) / 20
    return tuple(one for one in found[:_TOP_CHANGES] if abs(one.head_s - one.base_s) > step)


def change_text(change: OperatorChange) -> str:
    step = change.head_s - change.base_s
    text = f"{change.name} {'-' if step < 0 else '+'}{units.time_text(abs(step))}"
    if change.base_calls != change.head_calls:
        text += f" (calls {change.base_calls:g} -> {change.head_calls:g})"
    return text
