"""When a pair has had enough replicates, and what its ratio then is."""

from __future__ import annotations

from ..plan.groups import Stopping
from . import statistics
from .tally import Tally


def _two_templates(tally: Tally, baseline: Tally) -> bool:
    return tally.member.side != baseline.member.side


def is_enough(tally: Tally, baseline: Tally, stopping: Stopping) -> bool:
    return statistics.is_precise(tally.log_ratios, stopping.precision)


def speedup(tally: Tally, baseline: Tally, stopping: Stopping) -> statistics.Ratio | None:
    if not (tally.sound and baseline.sound and tally.log_ratios):
        return None
    return statistics.ratio(tally.log_ratios, _two_templates(tally, baseline))
