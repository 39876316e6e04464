"""Decides which members of a group are slower than its baseline, and by how much."""

from __future__ import annotations

from dataclasses import replace

from ...analysis import verdicts
from ...analysis.causes.profiles import Gap
from ...cells import Group
from ...metrics import MEAN_GATE
from ...results.comparisons import Verdict
from ...results.metric_changes import MetricVerdict
from ...results.records import Record
from ..member_state import MemberState

_MOSTLY_RARE_CALLS = 2  # the mean's gap, as a multiple of the median's


def find_gap(group: Group, base: Record, head: Record, state: MemberState) -> Gap | None:
    """Returns the gap to explain for a member, whose record is `head`. None if there is none."""
    if base.time_s is None or head.time_s is None or not state.pairings:
        return None
    median_gap = Gap(head.id, base.time_s, head.time_s, head.time_s - base.time_s)
    threshold = group.stopping.threshold
    if threshold is None:
        # A fallback has no speed-up, but the recompiles behind it are worth finding.
        speedup = base.time_s / head.time_s if state.fallback else head.speedup
        return median_gap if verdicts.loses(speedup, head.speedup_interval) else None
    if head.speedup is None:
        return None
    is_slower = verdicts.in_turns(head.id, base, head, threshold).verdict is Verdict.SLOWER
    mean = state.changes.get(MEAN_GATE.name)
    if mean and mean.verdict is MetricVerdict.WORSE and mean.base and mean.head:
        mean_gap = replace(median_gap, seconds=mean.head - mean.base, of_the_mean=True)
        # A call that is rare and slow also disturbs the others, which raises the median a little.
        if not is_slower or mean_gap.seconds > _MOSTLY_RARE_CALLS * median_gap.seconds:
            return mean_gap
    return median_gap if is_slower else None
