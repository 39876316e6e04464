"""Decides which of a search's leaders need another replicate, by setting each against the best.

They take turns in the same replicates, so their ratio is free of the baseline's noise.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean

from ..analysis import ratios
from ..cells import Stopping
from .member_state import MemberState
from .speedups import Speedup

_LEVEL = 0.9  # of the interval; dropping a way wrongly costs only the small gap to the leader
_NEGLIGIBLE = 0.02  # a way that can lead by no more than this is not worth more time


def needs_more(state: MemberState, states: Sequence[MemberState], stopping: Stopping) -> bool:
    """The first of `states` is the baseline. A member that has fallen behind is marked so."""
    running = [one for one in states[1:] if one.healthy and one.pairings and not one.is_behind]
    if state not in running:
        return False
    leader = max(running, key=lambda one: fmean(_lead(one, running[0])))
    undecided = [one for one in running if one is not leader and _may_overtake(one, leader)]
    if state is not leader:
        return state in undecided
    speedup = Speedup.of(leader, states[0], stopping)
    loses_to_baseline = (speedup.ratio.interval or (0, math.inf))[1] < 1
    return not loses_to_baseline and (bool(undecided) or not speedup.is_enough)


def _lead(state: MemberState, other: MemberState) -> list[float]:
    """Returns the log of how many times faster it was, in each replicate that both were in."""
    others = {pairing.baseline: pairing.log_ratio for pairing in other.pairings}
    shared = [one for one in state.pairings if one.baseline in others]
    if len(shared) < 2:  # they did not fit in memory together
        return [fmean(one.log_ratio for one in state.pairings) - fmean(others.values())]
    return [pairing.log_ratio - others[pairing.baseline] for pairing in shared]


def _may_overtake(state: MemberState, leader: MemberState) -> bool:
    _, most = ratios.ratio(_lead(state, leader), level=_LEVEL).interval or (0, math.inf)
    state.is_behind = most < 1
    return most > 1 + _NEGLIGIBLE
