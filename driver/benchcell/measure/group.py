"""Measures a group: runs replicates until each member has enough, and checks the outputs."""

from __future__ import annotations

from collections.abc import Sequence

from benchcell_child.contract.messages import Recording
from benchcell_child.contract.outcomes import Phase, Status

from ..cells import PROFILE, Group
from ..metrics import TIME
from ..processes.faults import Fault
from ..processes.scratch import remove_tree
from ..results.records import Measured
from ..statistics import ratios, stopping
from .batches import Batches
from .extra_passes import run_extra_passes
from .gates.changes import metric_changes
from .gates.in_turns import MetricsInTurns
from .member_state import MemberState
from .outcome import record_of
from .output_check import OutputCheck
from .parents import Parents
from .profiling.explaining import with_causes
from .replicate import Context, Replicate
from .runner import Host, Progress

_COSTLY_PREPARATION_S = 5.0  # for a member and its baseline together
_ATTEMPTS = 2  # for a group whose source files change while it is measured


def measure_group(group: Group, host: Host, progress: Progress = lambda *_: None) -> list[Measured]:
    """Returns one result for each member, in order, whatever its children do."""
    with host.reserve_devices([member for member in group.members if not member.skip]):
        return _measure_until_unedited(group, host, progress)


def _measure_until_unedited(group: Group, host: Host, progress: Progress) -> list[Measured]:
    attempts_left = _ATTEMPTS
    while True:
        attempts_left -= 1
        states = [
            MemberState(m, host.new_folder(), kept_caches=group.kept_caches) for m in group.members
        ]
        try:
            _Measurement(group, states, host, progress).run()
            states[-1].changes = metric_changes(states, group.stopping, host, progress)
            edited = _edited_file(states)
            if edited and attempts_left:
                host.notice(f"{edited} changed while it was being timed; its group starts again")
                continue
            if edited:
                _fail_for_edit(states, edited)
            if group.extra_passes:  # each builds and compiles its cell again
                progress(group.members[0].cell.id, Phase.COMPILE)
            results = [_result_of(state, states[0], group, host) for state in states]
            if PROFILE in group.extra_passes:
                return with_causes(group, states, results, host, progress)
            return results
        finally:
            for state in states:
                remove_tree(state.folder)


def _edited_file(states: Sequence[MemberState]) -> str | None:
    """Returns a file of the user's of which the group's children have read two versions."""
    digests: dict[str, str] = {}
    for state in states:
        for path, digest in state.sources_seen:
            if digests.setdefault(path, digest) != digest:
                return path
    return None


def _fail_for_edit(states: Sequence[MemberState], path: str) -> None:
    reason = (
        f"{path} keeps changing while the group is measured, so its processes ran different "
        "code; run it again when the file is left alone"
    )
    for state in states:
        state.fault = Fault(Status.ERROR, reason, Phase.BUILD)


def _result_of(state: MemberState, baseline: MemberState, group: Group, host: Host) -> Measured:
    return Measured(
        record=record_of(state, baseline, group.stopping, host),
        log=state.log.text(),
        provenance=state.first_report.provenance if state.first_report else None,
        files=run_extra_passes(host, state, group.extra_passes),
        build=None if state.member.skip else host.known_build(state.member.side),
        sources=state.sources,
        changes=state.changes,
    )


class _Measurement:
    """Runs the replicates of a group, and its output check after the first."""

    def __init__(
        self, group: Group, states: list[MemberState], host: Host, progress: Progress
    ) -> None:
        self._stopping, self._states, self._host = group.stopping, states, host
        self._baseline = states[0]
        self._progress = progress
        self._parents = Parents(host, wanted=not group.stopping.quick)
        self._context = Context(host, progress, group.stopping, self._baseline, self._parents)
        self._batches = Batches(self._context, len(states))

    def run(self) -> None:
        self._batches.retry_if_keeper_dies(self._set_up)
        self._batches.replicate(self._states)
        OutputCheck(self._host, self._states, self._progress, self._record_again).run()
        if self._stopping.quick:
            return
        try:
            self._batches.replicate(self._states)
            cost_s = self._take_fewest_replicates()
            if self._drop_unrepresentative_forks():
                cost_s = self._take_fewest_replicates()
            self._spend_budgets(cost_s)
        finally:
            self._parents.end_all()

    def _take_fewest_replicates(self) -> float:
        """Takes the replicates that every member gets. Returns what the last one cost."""
        others = [state for state in self._states[1:] if state.healthy]
        for state in others or [self._baseline]:
            fewest = stopping.FEWEST_REPLICATES
            fresh = [s for s in {state, self._baseline} if not self._parents.parent_of(s)]
            if sum(s.results[-1].preparing_s for s in fresh if s.results) > _COSTLY_PREPARATION_S:
                fewest = stopping.FEWEST_COSTLY_REPLICATES
            scaled = round(fewest * self._stopping.effort)
            state.fewest_replicates = max(scaled, stopping.FEWEST_COSTLY_REPLICATES)
        if others:
            self._baseline.fewest_replicates = max(state.fewest_replicates for state in others)
        cost_s = 0.0
        while lacking := [
            s for s in self._states if s.healthy and len(s.results) < s.fewest_replicates
        ]:
            cost_s = self._batches.replicate(list(dict.fromkeys([self._baseline, *lacking])))
        return cost_s

    def _drop_unrepresentative_forks(self) -> bool:
        """Goes back to fresh children where the first replicate is unlike the others.

        Forks share whatever chance decided while their parent was prepared, such as its memory
        layout. If that matters, they agree with each other and hide it. Returns whether any did.
        """
        unlike = [
            state
            for state in self._states[1:]
            if state.healthy
            and any(pairing.forked for pairing in state.pairings)
            and ratios.first_stands_out(state.log_ratios(), self._stopping.finest_difference)
        ]
        for state in [self._baseline, *unlike] if unlike else ():
            self._parents.refuse(state, "two fresh children differed more than the forks do")
        for state in unlike:
            kept = [i for i, pairing in enumerate(state.pairings) if not pairing.forked]
            state.pairings = [state.pairings[i] for i in kept]
            state.results = [state.results[i] for i in kept]
        return bool(unlike)

    def _set_up(self) -> None:
        self._host.make_room_for([state.member.side for state in self._states])
        for state in self._states:
            if state.healthy:
                try:
                    self._host.prime_compiler(state.member, state.log, self._progress)
                except Fault as fault:
                    state.fault = fault

    def _record_again(self, state: MemberState, recording: Recording) -> None:
        self._batches.retry_if_keeper_dies(
            lambda: Replicate(self._context, [state], recording).run()
        )

    def _spend_budgets(self, cost_s: float) -> None:
        """Adds replicates for the members that need them, while each one's budget lasts.

        The cost of a replicate is shared among the members that needed it. `cost_s` is the
        estimate for the first one.
        """
        left_s = dict.fromkeys(self._states[1:], self._stopping.budget_s)
        while self._baseline.healthy and not _edited_file(self._states):
            needy = [
                state for state in left_s if left_s[state] >= cost_s and self._needs_more(state)
            ]
            if not needy:
                return
            cost_s = self._batches.replicate([self._baseline, *needy]) / len(needy)
            for state in needy:
                left_s[state] -= cost_s

    def _needs_more(self, state: MemberState) -> bool:
        rule = stopping.rule_for(
            self._stopping, state.member.side, self._baseline.member.side, state.fewest_replicates
        )
        if not self._stopping.is_comparison and (state.is_unchecked or self._baseline.is_unchecked):
            return False  # it gets no speed-up
        if self._stopping.is_comparison and state.healthy:
            if MetricsInTurns(self._baseline, state, self._stopping).ask_for_more():
                return True
            if not self._stopping.cares_about(TIME.name):
                return False
        return state.healthy and not rule.is_enough(state.log_ratios())
