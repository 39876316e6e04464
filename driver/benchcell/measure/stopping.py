"""When a pair has had enough replicates, and what its ratio then is."""

from __future__ import annotations

import math

from ..cells import Stopping
from ..statistics import ratios
from .member_state import MemberState


def _spread(state: MemberState, baseline: MemberState) -> float:
    one, other = state.member.side, baseline.member.side
    if one.template != other.template:
        return ratios.TEMPLATE_SPREAD
    return 0.0 if one == other else ratios.TREE_SPREAD


def _ratio(state: MemberState, baseline: MemberState, stopping: Stopping) -> ratios.Ratio:
    level = ratios.NOMINAL_LEVEL
    if stopping.threshold is not None:
        level = ratios.level_for_verdicts(len(state.log_ratios), stopping.cells)
    return ratios.ratio(state.log_ratios, _spread(state, baseline), level)


def is_enough(state: MemberState, baseline: MemberState, stopping: Stopping) -> bool:
    if stopping.threshold is None:
        return ratios.is_precise(state.log_ratios, stopping.precision)
    if len(state.log_ratios) < ratios.FEWEST_REPLICATES:
        return False
    found = _ratio(state, baseline, stopping)
    at_floor = found.half_width < 1.1 * 1.96 * _spread(state, baseline)
    return at_floor or ratios.is_clear_of(found.interval or (0, math.inf), stopping.threshold)


def speedup(state: MemberState, baseline: MemberState, stopping: Stopping) -> ratios.Ratio | None:
    measured = state.sound and baseline.sound and state.log_ratios
    return _ratio(state, baseline, stopping) if measured else None
