"""When a pair has had enough replicates, and what its ratio then is."""

from __future__ import annotations

import math

from ..plan.groups import Stopping
from . import statistics
from .tally import Tally


def _spread(tally: Tally, baseline: Tally) -> float:
    one, other = tally.member.side, baseline.member.side
    if one.template != other.template:
        return statistics.TEMPLATE_SPREAD
    return 0.0 if one == other else statistics.TREE_SPREAD


def _ratio(tally: Tally, baseline: Tally, stopping: Stopping) -> statistics.Ratio:
    level = statistics.NOMINAL_LEVEL
    if stopping.threshold is not None:
        level = statistics.level_for_verdicts(len(tally.log_ratios), stopping.cells)
    return statistics.ratio(tally.log_ratios, _spread(tally, baseline), level)


def is_enough(tally: Tally, baseline: Tally, stopping: Stopping) -> bool:
    if stopping.threshold is None:
        return statistics.is_precise(tally.log_ratios, stopping.precision)
    if len(tally.log_ratios) < statistics.FEWEST_REPLICATES:
        return False
    found = _ratio(tally, baseline, stopping)
    at_floor = found.half_width < 1.1 * 1.96 * _spread(tally, baseline)
    return at_floor or statistics.is_clear_of(found.interval or (0, math.inf), stopping.threshold)


def speedup(tally: Tally, baseline: Tally, stopping: Stopping) -> statistics.Ratio | None:
    measured = tally.sound and baseline.sound and tally.log_ratios
    return _ratio(tally, baseline, stopping) if measured else None
