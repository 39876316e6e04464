"""Collects what has been learnt about a member while its group is measured."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchcell_child.contract.messages import Finished, ModelFacts, NewValuesTried, Turn

from ..cells import Member
from ..metrics import PAIRED_METRICS, TIME, Metric
from ..processes.faults import Fault
from ..processes.log import Log
from ..results.warning_codes import WarningCode


@dataclass(frozen=True)
class ChildResult:
    """One child's turns, and its final report."""

    pid: int
    cpus: tuple[int, ...]
    turns: tuple[Turn, ...]
    settled: bool  # whether its time had stopped drifting
    report: Finished

    def samples(self, metric: Metric = TIME) -> list[float]:
        """Returns the metric's reading in each turn."""
        return [turn.readings[metric.quantity] for turn in self.turns]


@dataclass(eq=False)
class MemberState:
    """A member, the results of its children so far, and the first fault, if it has had one."""

    member: Member
    folder: Path  # for its compile caches and saved outputs
    log: Log = field(default_factory=Log)
    fault: Fault | None = None
    facts: ModelFacts = field(default_factory=ModelFacts)
    results: list[ChildResult] = field(default_factory=list)
    # For each metric and replicate, the logarithm of the baseline's value over this member's.
    log_ratios: dict[Metric, list[float]] = field(
        default_factory=lambda: {metric: [] for metric in PAIRED_METRICS}
    )
    slow_calls: int = 0  # how many calls the first child needed to reach its normal speed
    new_values: NewValuesTried = field(default_factory=NewValuesTried)
    new_values_fault: Fault | None = None  # how the first child failed on other input values
    cached_answers: str | None = None  # the reason, if the fuser was found to cache its results
    # The path and the digest of each of the user's files, as any of the member's children read it.
    sources_seen: set[tuple[str, str]] = field(default_factory=set)
    accuracy: dict[str, Any] | None = None
    warnings: dict[WarningCode, str] = field(default_factory=dict)

    @property
    def first_report(self) -> Finished | None:
        return self.results[0].report if self.results else None

    @property
    def fallback(self) -> str | None:
        """Why the named fuser did not do the work, if it did not."""
        for result in self.results:
            if result.report.fallback:
                return result.report.fallback
            if any(turn.compiled for turn in result.turns):
                return "it kept compiling during timed turns, so it has no steady state"
        return self.cached_answers

    @property
    def healthy(self) -> bool:
        """Whether the member is still on course to be `ok`, and so gets more replicates."""
        return self.member.skip is None and self.fault is None and self.fallback is None

    @property
    def is_unchecked(self) -> bool:
        """Whether it is a fuser whose results could not be compared with eager's."""
        return WarningCode.UNCHECKED in self.warnings and not self.member.cell.fuser.is_plain_eager

    @property
    def sources(self) -> dict[str, str]:
        """A digest of each of the user's files that the first child imported."""
        return self.first_report.sources if self.first_report else {}

    @property
    def cache(self) -> Path:
        return self.folder / "cache"

    @property
    def recordings(self) -> Path:
        """The folder in which the first child saves the results of its checked calls."""
        return self.folder / "recordings"
