"""A cause of a slow-down, as `--profile` finds it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from benchcell_child.contract.outcomes import Word


class CauseKind(Word):
    """What the added time is spent on."""

    OPERATOR = "operator"  # one of torch's operators, or the code that a compiler generated
    PYTHON = "python"  # anything else that a line does
    GRAPH_BREAK = "graph-break"
    RECOMPILE = "recompile"
    OVERHEAD = "overhead"  # a fuser's fixed cost for each call


@dataclass(frozen=True, kw_only=True)
class Cause:
    """One thing that makes a call take longer than the base's, or the baseline's."""

    kind: CauseKind
    name: str
    location: str | None  # `file:line`. None if the model has no code of the project's own
    delta_s: float  # the time that it adds to a call
    delta_interval: tuple[float, float]
    share: float = 0.0  # `delta_s` as a fraction of the whole gap
    cell: str = ""  # the cell's id
    detail: str | None = None
    # For an operator, the shapes of its inputs and how often the line calls it, on each side.
    base_shapes: str | None = None
    head_shapes: str | None = None
    base_calls: float | None = None
    head_calls: float | None = None


def explained_share(causes: Iterable[Cause]) -> float:
    """Returns the fraction of the gap that the causes of one cell add up to."""
    return sum((cause.share for cause in causes), 0.0)
