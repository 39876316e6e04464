"""Shows where the time of a call goes, by operator."""

from __future__ import annotations

import json
from dataclasses import replace

from benchcell_child.contract.profiles import HOST_PREFIX

from .. import units
from ..cells import PROFILE
from ..results.comparisons import OperatorChange
from ..results.records import Measured
from .document import Column, Row, Table
from .formats.table import fitted

_OPERATORS_FILE = "operators.json"
_MOST_ROWS = 30


def with_operator_table(result: Measured) -> Measured:
    """Adds operators.txt, a table of the slowest operators, to a result that has a profile."""
    profile, time_s = result.files.get(PROFILE, {}), result.record.time_s
    if time_s is None or _OPERATORS_FILE not in profile:
        return result
    # The profiler slows a call down, so only its shares are used.
    operators = json.loads(profile[_OPERATORS_FILE])
    inside = sum(one["share"] for one in operators if not one["name"].startswith(HOST_PREFIX))
    operators.append({"name": "(outside any operator)", "share": max(1 - inside, 0), "calls": 0})
    rows = [
        {
            "operator": one["name"],
            "own time a call": units.time_text(one["share"] * time_s),
            "share": f"{one['share']:.1%}",
            "calls": f"{one['calls']:g}" if one["calls"] else "",
        }
        for one in sorted(operators, key=lambda one: -one["share"])[:_MOST_ROWS]
    ]
    columns = [Column(title, is_text=title == "operator", spare=0) for title in rows[0]]
    lines = fitted(Table(columns, list(map(Row, rows))))
    profile = {**profile, "operators.txt": "\n".join(lines) + "\n"}
    return replace(result, files={**result.files, PROFILE: profile})


def change_text(change: OperatorChange) -> str:
    """Describes an operator's change, as in `aten::mm +1.20 ms (calls 2 -> 3)`."""
    text = f"{change.name} {units.time_change_text(change.head_s - change.base_s)}"
    if change.base_calls != change.head_calls:
        text += f" (calls {change.base_calls:g} -> {change.head_calls:g})"
    return text
