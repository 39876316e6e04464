"""Gives a member's speed-up over its baseline, and says whether it needs more replicates.

It is the ratio of their typical ordinary processes. If the allocator scatters both members alike,
as it does the same code on two sides, the ratio under the steady allocator is the same one, and
is far more precise.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean, median

from benchcell_child.contract.outcomes import Allocator

from ..analysis import ratios
from ..analysis.stopping import rule_for
from ..analysis.verdicts import by_ratio
from ..cells import Comparing, Stopping
from ..results.comparisons import Verdict
from . import allocator
from .member_state import MemberState, Pairing

# Processes that scatter give no precise ratio however many there are. This many show the median.
_ENOUGH_SCATTERED = 9


@dataclass(frozen=True)
class Speedup:
    """A member's ratio to its baseline, and the replicates that it rests on."""

    ratio: ratios.Ratio
    pairings: list[Pairing]
    allocator: Allocator | None  # set if it is not the one under which the members' times are given
    is_enough: bool
    shortfall: str | None = None  # a warning, if the interval is wider than was asked for

    @classmethod
    def of(cls, state: MemberState, baseline: MemberState, stopping: Stopping) -> Speedup:
        """The member must have been timed beside its baseline."""
        own, base = state.member, baseline.member
        code_differs = not own.cell.runs_the_code_of(base.cell)
        rule = rule_for(stopping, own.side, base.side, state.fewest_replicates, code_differs)

        def resting_on(pairings: list[Pairing], under: Allocator | None = None) -> Speedup:
            logs = [pairing.log_ratio for pairing in pairings]
            return cls(
                rule.ratio(logs), pairings, under, rule.is_enough(logs), rule.shortfall(logs)
            )

        pairings = state.pairings
        ordinary = resting_on(pairings)
        steady = resting_on([pairing.steady or pairing for pairing in pairings], Allocator.STEADY)
        scatters = [len(allocator.typical(s.results)) < len(s.results) for s in (baseline, state)]
        if all(scatters) and _scatter_alike(pairings):
            return steady
        if any(scatters):
            ordinary = _of_typical_processes(ordinary, state, baseline, stopping)
        if not isinstance(stopping, Comparing) or not any(one.steady for one in pairings):
            return ordinary
        if ordinary.is_slower(stopping.threshold):
            return ordinary
        # A comparison also fails a slow-down that the page faults hide.
        if steady.is_slower(stopping.threshold):
            return steady
        is_enough = ordinary.is_enough and steady.is_enough
        return cls(ordinary.ratio, pairings, None, is_enough, ordinary.shortfall)

    def is_slower(self, threshold: float) -> bool:
        # The ratio is a speed-up, so the verdict is the reverse of that for a ratio of times.
        return by_ratio(self.ratio.value, self.ratio.interval, threshold) is Verdict.FASTER


def _scatter_alike(pairings: list[Pairing]) -> bool:
    """Whether page faults add the same range of shares to both times, about equally often."""
    shares = [tuple(map(allocator.fault_share, (one.baseline, one.own))) for one in pairings]
    bases, owns = zip(*shares)
    signs = [1 if base > own else -1 for base, own in shares if not _are_close(base, own)]
    has_same_range = _are_close(min(bases), min(owns)) and _are_close(max(bases), max(owns))
    return has_same_range and abs(sum(signs)) <= math.sqrt(len(signs))  # one standard deviation


def _are_close(share: float, other: float) -> bool:
    return math.isclose(share, other, rel_tol=0.3, abs_tol=0.03)


def _of_typical_processes(
    of_all: Speedup, state: MemberState, baseline: MemberState, stopping: Stopping
) -> Speedup:
    """Returns the ratio of the medians, with an interval that holds what other processes get."""
    bases, owns = (set(allocator.typical(one.results)) for one in (baseline, state))
    logs = [p.log_ratio for p in state.pairings if p.baseline in bases and p.own in owns]
    unpaired = median(one.value() for one in bases) / median(one.value() for one in owns)
    value = math.exp(fmean(logs)) if logs else unpaired
    ends = [value, *(of_all.ratio.interval or ())]
    if isinstance(stopping, Comparing):
        is_enough = of_all.is_enough
    else:
        ends += [math.exp(pairing.log_ratio) for pairing in state.pairings]
        is_enough = of_all.is_enough or len(state.pairings) >= _ENOUGH_SCATTERED
    ratio = ratios.Ratio(value, (min(ends), max(ends)) if of_all.ratio.interval else None)
    return Speedup(ratio, state.pairings, None, is_enough, None if is_enough else of_all.shortfall)
