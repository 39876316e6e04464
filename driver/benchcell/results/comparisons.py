"""The comparison of one cell on two sides, which is a line of comparison.jsonl."""

from __future__ import annotations

from dataclasses import dataclass, field

from benchcell_child.contract.outcomes import Word

from .causes import Cause
from .metric_changes import MetricChange
from .records import FORMAT, Record


class Verdict(Word):
    """How a cell changed from the base side to the head side, listed from worst to best."""

    BROKEN = "broken"
    REMOVED = "removed"
    SLOWER = "slower"
    WORSE = "worse"  # in a gated metric other than time
    FAILING = "failing"
    INCONCLUSIVE = "inconclusive"
    FASTER = "faster"
    FIXED = "fixed"
    ADDED = "added"
    SAME = "same"
    SKIPPED = "skipped"


REGRESSIONS = (Verdict.BROKEN, Verdict.REMOVED, Verdict.SLOWER, Verdict.WORSE)


@dataclass(frozen=True)
class OperatorChange:
    """One operator's time and number of calls, in one call of the model, on each side."""

    name: str
    base_s: float
    head_s: float
    base_calls: float
    head_calls: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One cell's verdict, with the record of each side on which the cell exists."""

    format: int = FORMAT
    id: str
    verdict: Verdict
    reason: str | None = None
    time_ratio: float | None = None  # head over base
    time_ratio_interval: tuple[float, float] | None = None
    operators: tuple[OperatorChange, ...] = ()  # only saved results have these; see `causes`
    base: Record | None = None
    head: Record | None = None
    # By the name in `GATE_METRICS`. A metric that does not apply or was not measured is absent.
    metrics: dict[str, MetricChange] = field(default_factory=dict)
    # What the median time alone gave, if the sides took turns. `metrics` can change the verdict.
    time_verdict: Verdict | None = None
    # With --self, the smallest threshold at which the time would have been `same`.
    smallest_threshold: float | None = None
    # With --profile, for a cell that is slower. The share is None without it.
    causes: tuple[Cause, ...] = ()
    explained_share: float | None = None
