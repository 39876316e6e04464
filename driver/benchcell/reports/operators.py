"""Shows where the time of a call goes, by operator."""

from __future__ import annotations

import dataclasses

from .. import units
from ..cells import PROFILE
from ..results.comparisons import OperatorChange
from ..results.operators import OPERATORS_FILE, costs
from ..results.records import Measured
from .document import Column, Row, Table
from .formats.table import fitted

_MOST_ROWS = 30


def with_operator_table(result: Measured) -> Measured:
    """Adds operators.txt, a table of the slowest operators, to a result that has a profile."""
    profile, time_s = result.files.get(PROFILE, {}), result.record.time_s
    if time_s is None or OPERATORS_FILE not in profile:
        return result
    ranked = sorted(costs(profile, time_s).items(), key=lambda item: -item[1].seconds)
    rows = [
        {
            "operator": name,
            "own time a call": units.time_text(cost.seconds),
            "share": f"{cost.seconds / time_s:.1%}",
            "calls": f"{cost.calls:g}" if cost.calls else "",
        }
        for name, cost in ranked[:_MOST_ROWS]
    ]
    columns = [Column(title, is_text=title == "operator", spare=0) for title in rows[0]]
    lines = fitted(Table(columns, list(map(Row, rows))))
    profile = {**profile, "operators.txt": "\n".join(lines) + "\n"}
    return dataclasses.replace(result, files={**result.files, PROFILE: profile})


def change_text(change: OperatorChange) -> str:
    """Describes an operator's change, as in `aten::mm +1.20 ms (calls 2 -> 3)`."""
    added_s = change.head_s - change.base_s
    text = f"{change.name} {'-' if added_s < 0 else '+'}{units.time_text(abs(added_s))}"
    if change.base_calls != change.head_calls:
        text += f" (calls {change.base_calls:g} -> {change.head_calls:g})"
    return text
