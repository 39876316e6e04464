"""Adds to a group's results the causes of each slow-down."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ...analysis.causes.profiles import Gap, ProfilePair
from ...analysis.causes.ranking import explain
from ...cells import Group
from ...processes.faults import Fault, KeeperLost
from ...results.causes import Cause, explained_share
from ...results.records import Measured
from ...results.warning_codes import WarningCode
from ..member_state import MemberState
from ..runner import Host, Progress
from ..sampler import Sampler
from .gaps import find_gap
from .lines import LinesProbe

# The process is the sample, as it is for a time: its memory layout can slow any one operator.
_FEWEST_REPLICATES, _FEWEST_COSTLY_REPLICATES, _MOST_REPLICATES = 6, 4, 24
_MOST_OF_THE_GAP = 0.7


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
        result = dataclasses.replace(result, log=state.log.text())
        if causes is not None and not group.stopping.is_comparison:
            share = explained_share(causes)
            record = dataclasses.replace(result.record, causes=causes, explained_share=share)
            result = dataclasses.replace(result, record=record)
        explained.append(dataclasses.replace(result, causes=causes))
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
