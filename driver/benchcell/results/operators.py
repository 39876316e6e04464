"""Divides the time of a call among its operators, from the files of a profiling pass."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

from benchcell_child.contract.profiles import HOST_PREFIX

OPERATORS_FILE = "operators.json"

_OUTSIDE = "(outside any operator)"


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
