"""Adds to a group's results the causes of each slow-down."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...analysis import verdicts
from ...analysis.causes.profiles import Gap, ProfilePair
from ...analysis.causes.ranking import explain
from ...cells import Comparing, Group
from ...metrics import MEAN_GATE
from ...processes.faults import Fault, KeeperLost
from ...results.causes import Cause, explained_share
from ...results.comparisons import Verdict
from ...results.metric_changes import MetricVerdict
from ...results.records import Measured, Record, WarningCode
from ..member_state import MemberState
from ..runner import Host, Progress
from ..sampler import Sampler
from .lines import LinesProbe

# The process is the sample, as it is for a time: its memory layout can slow any one operator.
_FEWEST_REPLICATES, _FEWEST_COSTLY_REPLICATES, _MOST_REPLICATES = 6, 4, 24
_MOST_OF_THE_GAP = 0.7


_MOSTLY_RARE_CALLS = 2  # the mean's gap, as a multiple of the median's


def with_causes(
    group: Group,
    states: Sequence[MemberState],
    results: Sequence[Measured],
    host: Host,
    progress: Progress,
) -> list[Measured]:
    """Profiles each member that is slower than the baseline. A failure changes no result."""
    baseline, explained = states[0], [results[0]]
    for state, result in zip(states[1:], results[1:]):
        gap = baseline.healthy and find_gap(group, results[0].record, result.record, state)
        causes = None
        if gap:
            probe = LinesProbe((baseline, state), gap, result.record.speedup_allocator is not None)
            causes = _find_causes(group, state, gap, probe, Sampler(host, progress))
        result = replace(result, log=state.log.text())
        if causes is not None and not isinstance(group.stopping, Comparing):
            share = explained_share(causes)
            record = replace(result.record, causes=causes, explained_share=share)
            result = replace(result, record=record)
        explained.append(replace(result, causes=causes))
    return explained


def _find_causes(
    group: Group, head: MemberState, gap: Gap, probe: LinesProbe, sampler: Sampler
) -> tuple[Cause, ...] | None:
    problem = "the two sides cannot take turns"
    if head.member.cell.workload.device_kind == "xla":
        problem = "XLA computes only at the end of a call, so its lines have no times"
    elif WarningCode.NOT_INTERLEAVED not in head.warnings:
        try:
            return _replicate_until_settled(group, head, gap, probe, sampler)
        except Fault as fault:
            problem = fault.reason
        except KeeperLost:
            sampler.host.recover()
            problem = "benchcell's keeper was killed"
    sampler.host.notice(f"could not find out why {gap.cell} is slower: {problem}")
    return None


def _replicate_until_settled(
    group: Group, head: MemberState, gap: Gap, probe: LinesProbe, sampler: Sampler
) -> tuple[Cause, ...]:
    def needs_more(pairs: list[ProfilePair]) -> bool:
        is_open = len(pairs) < _FEWEST_REPLICATES or not explain(pairs, gap, fuser).is_settled
        return is_open and len(pairs) < _MOST_REPLICATES

    fuser, started = head.member.cell.fuser, sampler.host.now()
    pairs = [sampler.replicate(probe) for _ in range(_FEWEST_COSTLY_REPLICATES)]
    sampler.spend_budgets(
        [head],
        group.stopping.budget_s - (sampler.host.now() - started),
        lambda _: needs_more(pairs),
        lambda _: pairs.append(sampler.replicate(probe)),
    )
    explanation = explain(pairs, gap, fuser)
    is_cut_short = not explanation.is_settled and len(pairs) < _MOST_REPLICATES
    if is_cut_short and explained_share(explanation.causes) < _MOST_OF_THE_GAP:
        sampler.host.notice(
            f"the causes of {gap.cell} may be incomplete, because its budget ran out after "
            f"{len(pairs)} profiles of each side; raise --budget"
        )
    return explanation.causes


def find_gap(group: Group, base: Record, head: Record, state: MemberState) -> Gap | None:
    """Returns the gap to explain for a member, whose record is `head`. None if there is none."""
    if base.time_s is None or head.time_s is None or not state.pairings:
        return None
    median_gap = Gap(head.id, base.time_s, head.time_s, head.time_s - base.time_s)
    if not isinstance(group.stopping, Comparing):
        # A fallback has no speed-up, but the recompiles behind it are worth finding.
        speedup = base.time_s / head.time_s if state.fallback else head.speedup
        return median_gap if verdicts.loses(speedup, head.speedup_interval) else None
    if head.speedup is None:
        return None
    comparison = verdicts.in_turns(head.id, base, head, group.stopping.threshold)
    is_slower = comparison.verdict is Verdict.SLOWER
    mean = state.changes.get(MEAN_GATE.name)
    if mean and mean.verdict is MetricVerdict.WORSE and mean.base and mean.head:
        mean_gap = replace(median_gap, seconds=mean.head - mean.base, of_the_mean=True)
        # A call that is rare and slow also disturbs the others, which raises the median a little.
        if not is_slower or mean_gap.seconds > _MOSTLY_RARE_CALLS * median_gap.seconds:
            return mean_gap
    return median_gap if is_slower else None
