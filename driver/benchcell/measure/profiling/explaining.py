"""Adds to a group's results the causes of each slow-down."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from ...causes.profiles import Gap, ProfilePair
from ...causes.ranking import explain
from ...cells import Group
from ...processes.faults import Fault, KeeperLost
from ...results.causes import Cause, explained_share
from ...results.records import Measured
from ...results.warning_codes import WarningCode
from ..member_state import MemberState
from ..runner import Host, Progress
from .children import ProfiledChildren
from .gaps import find_gap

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
        causes = _find_causes(group, (baseline, state), gap, host, progress) if gap else None
        result = dataclasses.replace(result, log=state.log.text())
        if causes is not None and not group.stopping.is_comparison:
            share = explained_share(causes)
            record = dataclasses.replace(result.record, causes=causes, explained_share=share)
            result = dataclasses.replace(result, record=record)
        explained.append(dataclasses.replace(result, causes=causes))
    return explained


def _find_causes(
    group: Group, states: Sequence[MemberState], gap: Gap, host: Host, progress: Progress
) -> tuple[Cause, ...] | None:
    problem = "the two sides cannot take turns"
    if states[1].member.cell.workload.device_kind == "xla":
        problem = "XLA computes only at the end of a call, so its lines have no times"
    elif WarningCode.NOT_INTERLEAVED not in states[1].warnings:
        children = ProfiledChildren(host, progress, states, gap)
        try:
            return _replicate_until_settled(children, group, states[1], gap, host)
        except Fault as fault:
            problem = fault.reason
        except KeeperLost:
            host.recover()
            problem = "benchcell's keeper was killed"
        finally:
            children.end()
    host.notice(f"could not find out why {gap.cell} is slower: {problem}")
    return None


def _replicate_until_settled(
    children: ProfiledChildren, group: Group, head: MemberState, gap: Gap, host: Host
) -> tuple[Cause, ...]:
    children.prepare_parents()
    deadline = host.now() + group.stopping.budget_s
    pairs: list[ProfilePair] = []
    while True:
        pairs.append(children.replicate())
        is_late = host.now() > deadline
        if len(pairs) >= (_FEWEST_COSTLY_REPLICATES if is_late else _FEWEST_REPLICATES):
            explanation = explain(pairs, gap, head.member.cell.fuser)
            if explanation.is_settled or is_late or len(pairs) == _MOST_REPLICATES:
                break
    is_cut_short = not explanation.is_settled and len(pairs) < _MOST_REPLICATES
    if is_cut_short and explained_share(explanation.causes) < _MOST_OF_THE_GAP:
        host.notice(
            f"the causes of {gap.cell} may be incomplete, because its budget ran out after "
            f"{len(pairs)} profiles of each side; raise --budget"
        )
    return explanation.causes
