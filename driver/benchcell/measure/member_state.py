"""Collects what has been learnt about a member while its group is measured."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

from benchcell_child.contract.messages import (
    Finished,
    ModelFacts,
    NewValuesTried,
    Prepared,
    Quantity,
    SingleCallsTimed,
    Turn,
)
from benchcell_child.contract.paths import bytes_digest

from ..analysis import effort, means, ratios
from ..analysis.stopping import FEWEST_REPLICATES
from ..cells import Member
from ..processes.faults import Fault
from ..processes.log import Log
from ..results.file_versions import digests_as_read
from ..results.metric_changes import MetricChange
from ..results.records import Accuracy, WarningCode
from .runner import Runner

# The suffix of the file beside a kept cache that has the values on which its member was wrong.
FAILED_TRIAL = ".trial"


def kept_cache(folder: str, member: Member) -> Path:
    return Path(folder, bytes_digest(ascii(member.cell.id).encode()))


@dataclass(frozen=True, eq=False)
class ChildResult:
    """One child's turns, and its final report."""

    pid: int
    cpus: tuple[int, ...]
    turns: tuple[Turn, ...]
    settled: bool  # whether its time had stopped drifting
    report: Finished = field(default_factory=Finished)
    preparing_s: float = 0.0  # how long it took to build and compile
    is_long: bool = False  # whether it took the long turns that settle a comparison's mean
    single_calls: SingleCallsTimed = field(default_factory=SingleCallsTimed)  # for percentiles
    alive: int = 1  # how many of the group's children there were, this one included
    steady: ChildResult | None = None  # its later turns under the steady allocator, if it had any

    def samples(self) -> list[float]:
        """Returns the time of a call in each turn."""
        return [turn.readings[Quantity.TIME] for turn in self.turns]

    def value(self) -> float:
        return self._median_s

    @functools.cached_property
    def _median_s(self) -> float:
        return median(self.samples())

    @functools.cached_property
    def faults(self) -> float:
        """The page faults of a usual call."""
        return median(turn.page_faults_per_call for turn in self.turns)

    @functools.cached_property
    def mean_s(self) -> float:
        """The mean time of its calls, which is asked for again before each later replicate."""
        return means.mean_call_s(self.turns)


@dataclass(frozen=True)
class Pairing:
    """How a member compared with its baseline in one replicate."""

    baseline: ChildResult
    own: ChildResult
    log_ratio: float  # the logarithm of the baseline's time over the member's
    error: float  # the standard error of that, from the noise between rounds
    steady: Pairing | None  # the same under the steady allocator, if both took turns under it

    @classmethod
    def of(cls, baseline: ChildResult, own: ChildResult, took_turns: bool) -> Pairing:
        steady = None
        if took_turns:
            rounds = ratios.log_ratios(baseline.samples(), own.samples())
            if baseline.steady and own.steady:
                steady = cls.of(baseline.steady, own.steady, took_turns)
            return cls(baseline, own, median(rounds), effort.median_error(rounds), steady)
        if baseline.steady or own.steady:
            steady = cls.of(baseline.steady or baseline, own.steady or own, took_turns)
        return cls(baseline, own, math.log(baseline.value() / own.value()), 0.0, steady)


@dataclass(eq=False)
class MemberState:
    """A member, the results of its children so far, and the first fault, if it has had one."""

    member: Member
    folder: Path  # for its compile caches and saved outputs
    log: Log = field(default_factory=Log)
    kept_caches: str | None = None  # as the group has it
    may_start_again: bool = False  # whether its group may, if it needs another workload
    fault: Fault | None = None
    facts: ModelFacts = field(default_factory=ModelFacts)
    results: list[ChildResult] = field(default_factory=list)
    pairings: list[Pairing] = field(default_factory=list)
    fewest_replicates: int = FEWEST_REPLICATES
    differs_between_processes: bool = False  # in its weights or inputs
    builds_alone: bool = False  # whether building beside the others has failed
    head_start: tuple[Runner, Prepared] | None = None  # its first child, if that was built ahead
    slow_calls: int = 0  # how many calls the first child needed to reach its normal speed
    new_values: NewValuesTried = field(default_factory=NewValuesTried)
    new_values_fault: Fault | None = None  # how the first child failed on other input values
    cached_answers: str | None = None  # the reason, if the fuser was found to cache its results
    # The path and the digest of each of the user's files, as any of the member's children read it.
    sources_seen: set[tuple[str, str]] = field(default_factory=set)
    accuracy: Accuracy | None = None
    warnings: dict[WarningCode, str] = field(default_factory=dict)
    # For the head side of a comparison: what its next replicate must hold, and the verdicts.
    wants_long_replicate: bool = False
    wants_single_calls: bool = False
    is_behind: bool = False  # whether a race has shown that another member is faster
    changes: dict[str, MetricChange] = field(default_factory=dict)

    @property
    def single_calls_s(self) -> list[float]:
        return [seconds for result in self.results for seconds in result.single_calls.seconds]

    @property
    def process_spread(self) -> float:
        """How much its replicates' log ratios differ, beyond the noise within each."""
        return effort.process_spread(
            [pair.log_ratio for pair in self.pairings], [pair.error for pair in self.pairings]
        )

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
        return self.cached_answers or self.facts.recompiles

    @property
    def healthy(self) -> bool:
        """Whether the member is still on course to be `ok`, and so gets more replicates."""
        return self.member.skip is None and self.fault is None and self.fallback is None

    @property
    def is_unchecked(self) -> bool:
        """Whether it is a fuser whose results could not be compared with eager's."""
        return WarningCode.UNCHECKED in self.warnings and not self.member.cell.is_plain_eager

    @property
    def sources(self) -> dict[str, str]:
        """A digest of each of the user's files that the first child imported or read."""
        return digests_as_read(self.first_report) if self.first_report else {}

    @property
    def cache(self) -> Path:
        if self.kept_caches:
            return kept_cache(self.kept_caches, self.member)
        return self.folder / "cache"

    @property
    def recordings(self) -> Path:
        """The folder in which the first child saves the results of its checked calls."""
        return self.folder / "recordings"
