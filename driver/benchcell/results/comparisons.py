"""The comparison of one cell on two sides, which is a line of comparison.jsonl."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum

from .records import FORMAT, Record


class Verdict(str, Enum):
    """Worst first."""

    BROKEN = "broken"
    REMOVED = "removed"
    SLOWER = "slower"
    FAILING = "failing"
    INCONCLUSIVE = "inconclusive"
    FASTER = "faster"
    FIXED = "fixed"
    ADDED = "added"
    SAME = "same"
    SKIPPED = "skipped"

    def __str__(self) -> str:
        return self.value


REGRESSIONS = (Verdict.BROKEN, Verdict.REMOVED, Verdict.SLOWER)


@dataclass(frozen=True)
class OperatorChange:
    name: str
    base_s: float
    head_s: float
    base_calls: float
    head_calls: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    format: int = FORMAT
    id: str
    verdict: Verdict
    reason: str | None = None
    time_ratio: float | None = None  # head over base
    time_ratio_interval: tuple[float, float] | None = None
    operators: tuple[OperatorChange, ...] = ()  # with --profile, for a cell that is slower
    base: Record | None = None
    head: Record | None = None
