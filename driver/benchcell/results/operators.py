"""Divides the time of a call among its operators, from the files of a profiling pass."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

from benchcell_child.contract.profiles import HOST_PREFIX

from .comparisons import OperatorChange

OPERATORS_FILE = "operators.json"

_OUTSIDE = "(outside any operator)"
_MOST_CHANGES = 5
_SMALLEST_SHARE = 0.05  # of the whole change in time, for an operator to be listed


@dataclass(frozen=True)
class OperatorCost:
    """An operator's own time and its number of calls, in one call of the model."""

    seconds: float = 0.0
    calls: float = 0


def costs(profile: Mapping[str, str], time_s: float) -> dict[str, OperatorCost]:
    """Returns each operator's cost, by name.

    The profiler slows a call down, so only its shares are used. `time_s` gives the total.
    """
    by_name = {
        operator["name"]: OperatorCost(operator["share"] * time_s, operator["calls"])
        for operator in json.loads(profile[OPERATORS_FILE])
    }
    inside_s = sum(c.seconds for name, c in by_name.items() if not name.startswith(HOST_PREFIX))
    return {**by_name, _OUTSIDE: OperatorCost(max(0.0, time_s - inside_s))}


def changes(
    base: Mapping[str, str], base_s: float, head: Mapping[str, str], head_s: float
) -> tuple[OperatorChange, ...]:
    """Returns the operators whose time changed most between two profiles, largest first."""
    if OPERATORS_FILE not in base or OPERATORS_FILE not in head:
        return ()
    base_costs, head_costs = costs(base, base_s), costs(head, head_s)
    smallest_s = abs(head_s - base_s) * _SMALLEST_SHARE
    notable = []
    for name in {**base_costs, **head_costs}:
        old, new = base_costs.get(name, OperatorCost()), head_costs.get(name, OperatorCost())
        if abs(new.seconds - old.seconds) > smallest_s:
            notable.append(OperatorChange(name, old.seconds, new.seconds, old.calls, new.calls))
    notable.sort(key=lambda change: -abs(change.head_s - change.base_s))
    return tuple(notable[:_MOST_CHANGES])
