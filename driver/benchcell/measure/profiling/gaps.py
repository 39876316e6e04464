"""Decides which members of a group are slower than its baseline, and by how much."""

from __future__ import annotations

import math
from statistics import fmean

from ...causes.profiles import Gap
from ...cells import Group
from ...metrics import MEAN_GATE
from ...results.comparisons import Verdict
from ...results.metric_changes import MetricVerdict
from ...results.records import Record
from ...statistics import verdicts
from ..member_state import MemberState


def find_gap(group: Group, base: Record, head: Record, state: MemberState) -> Gap | None:
    """Returns the gap to explain for a member, whose record is `head`. None if there is none."""
    if base.time_s is None or head.time_s is None or not state.pairings:
        return None
    median_gap = Gap(head.id, base.time_s, head.time_s, head.time_s - base.time_s)
    threshold = group.stopping.threshold
    if threshold is None:
        # A fallback has no speed-up, but the recompiles behind it are worth finding.
        speedup = math.exp(fmean(state.log_ratios())) if state.fallback else head.speedup
        return median_gap if verdicts.loses(speedup, head.speedup_interval) else None
    if head.speedup is None:
        return None
    if verdicts.in_turns(head.id, base, head, threshold).verdict is Verdict.SLOWER:
        return median_gap
    mean = state.changes.get(MEAN_GATE.name)
    if mean and mean.verdict is MetricVerdict.WORSE and mean.base and mean.head:
        return Gap(head.id, base.time_s, head.time_s, mean.head - mean.base, of_the_mean=True)
    return None
