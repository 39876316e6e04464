"""When a pair has had enough replicates, and what its ratio then is."""

from __future__ import annotations

from ..plan.groups import Stopping
from . import statistics
from .tally import Tally


def _ratio(tally: Tally, baseline: Tally, stopping: Stopping) -> statistics.Ratio:
    one, other = tally.member.side, baseline.member.side
    spread = 0.0 if one == other else statistics.TREE_SPREAD
    if one.template != other.template:
        spread = statistics.TEMPLATE_SPREAD
    level = statistics.NOMINAL_LEVEL
    if stopping.threshold is not None:
        level = statistics.level_for_verdicts(len(tally.log_ratios), stopping.cells)
    return statistics.ratio(tally.log_ratios, spread, level)


def is_enough(tally: Tally, baseline: Tally, stopping: Stopping) -> bool:
    if stopping.threshold is None:
        return statistics.is_precise(tally.log_ratios, stopping.precision)
    if len(tally.log_ratios) < statistics.FEWEST_REPLICATES:
        return False
    interval = _ratio(tally, baseline, stopping).interval
    return interval is not None and statistics.is_clear_of(interval, stopping.threshold)


def speedup(tally: Tally, baseline: Tally, stopping: Stopping) -> statistics.Ratio | None:
    measured = tally.sound and baseline.sound and tally.log_ratios
    return _ratio(tally, baseline, stopping) if measured else None
