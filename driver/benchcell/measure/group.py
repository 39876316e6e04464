"""Measures a group: runs replicates until each member has enough, and checks the outputs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from benchcell_child.contract.outcomes import Phase, SkippedBy, Status

from .. import masking
from ..analysis import stopping
from ..cells import PROFILE, Comparing, Group, Member, Racing, Skip
from ..metrics import TIME
from ..processes.faults import Fault
from ..processes.scratch import remove_tree
from ..results.records import Measured
from . import race
from .batches import Batches
from .extra_passes import run_extra_passes
from .gates.changes import metric_changes
from .gates.in_turns import MetricsInTurns
from .member_state import MemberState
from .outcome import record_of
from .output_check import OutputCheck
from .profiling.explaining import with_causes
from .runner import Host, Progress
from .sampler import Sampler
from .speedups import Speedup
from .timing import Unsuited
from .weights import settle_weights

_COSTLY_PREPARATION_S = 5.0  # for a member and its baseline together
_CALLS = 5  # that a process makes besides its turns, if they are long
_ATTEMPTS = 2  # for a group whose source files change while it is measured
_STARTS_FOR_EACH = 6  # of its members; a test shows only one of its needs at a time


def measure_group(
    group: Group,
    host: Host,
    progress: Progress = lambda *_: None,
    begun: list[MemberState] | None = None,
) -> list[Measured]:
    """Returns one result for each member, in order, whatever its children do.

    `begun` holds the members' states, if their first children were built ahead.
    """
    # A job or a cluster's worker has read no manifest, and has an environment of its own.
    for member in group.members:
        masking.note_command(member.side.requirements)
        masking.note_command(member.side.lock.sources if member.side.lock else ())
        masking.note_variables(member.side.env)
        masking.note_name(member.cell.full_id)
    starts_left = _STARTS_FOR_EACH * len(group.members)
    while True:
        starts_left -= 1
        try:
            with host.reserve_devices([member for member in group.members if not member.skip]):
                results = _measure_until_unedited(group, host, progress, starts_left > 0, begun)
            return list(map(_without_secrets, results))
        except Unsuited as unsuited:
            group = group.with_each(functools.partial(_suited, unsuited=unsuited))
            begun = None


def new_states(group: Group, host: Host, may_start_again: bool = False) -> list[MemberState]:
    return [
        MemberState(
            member,
            host.new_folder(),
            kept_caches=group.kept_caches,
            may_start_again=may_start_again,
        )
        for member in group.members
    ]


def remove_folders(states: Sequence[MemberState]) -> None:
    for state in states:
        remove_tree(state.folder)


def set_up(states: Sequence[MemberState], host: Host, progress: Progress) -> None:
    """Finds a group's weights and primes its compilers, before its first child starts."""
    host.make_room_for([state.member.side for state in states])
    settle_weights(states, host, progress)
    for state in states:
        if state.healthy:
            try:
                host.prime_compiler(state.member, state.log, progress)
            except Fault as fault:
                state.fault = fault


def _suited(member: Member, unsuited: Unsuited) -> Member:
    """Gives a member what a test needs. Only the threads and the device may differ in a group."""
    is_own = member is unsuited.member
    needs = {k: x for k, x in unsuited.needs.items() if is_own or k not in ("threads", "device")}
    if needs.get("counted") and not member.cell.runs_as_in_pytest:
        reason = "its calls cannot be repeated, so a fuser cannot compile and check them"
        return replace(member, skip=member.skip or Skip(SkippedBy.MODEL, reason))
    return member.with_workload(**needs)


def _without_secrets(result: Measured) -> Measured:
    files = {
        kind: {name: masking.masked_file(name, text) for name, text in texts.items()}
        for kind, texts in result.files.items()
    }
    record, changes, causes = masking.masked_data((result.record, result.changes, result.causes))
    return replace(result, record=record, changes=changes, causes=causes, files=files)


def _measure_until_unedited(
    group: Group,
    host: Host,
    progress: Progress,
    may_start_again: bool,
    begun: list[MemberState] | None,
) -> list[Measured]:
    attempts_left = _ATTEMPTS
    while True:
        attempts_left -= 1
        states, begun = begun or new_states(group, host, may_start_again), None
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
            remove_folders(states)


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
        is_behind=state.is_behind,
    )


class _Measurement:
    """Runs the replicates of a group, and its output check after the first."""

    def __init__(
        self, group: Group, states: list[MemberState], host: Host, progress: Progress
    ) -> None:
        self._stopping, self._states, self._host = group.stopping, states, host
        self._baseline = states[0]
        self._progress = progress
        self._sampler = Sampler(host, progress)
        self._batches = Batches(self._sampler, states, group.stopping)

    def run(self) -> None:
        if not any(state.head_start for state in self._states):
            self._batches.retry_if_keeper_dies(
                lambda: set_up(self._states, self._host, self._progress)
            )
        self._batches.replicate(self._states)
        again, has_variants = self._batches.record_again, not isinstance(self._stopping, Comparing)
        OutputCheck(self._host, self._states, self._progress, again, has_variants).run()
        if self._stopping.quick:
            return
        self._batches.replicate(self._states)
        self._sampler.spend_budgets(
            self._states[1:],
            self._stopping.budget_s,
            self._needs_more,
            lambda needy: self._batches.replicate([self._baseline, *needy]),
            cost_s=self._take_fewest_replicates(),
        )
        if isinstance(self._stopping, Racing):  # marks those that the last replicate left behind
            for state in self._states[1:]:
                self._needs_more(state)

    def _take_fewest_replicates(self) -> float:
        """Takes the replicates that every member gets. Returns what the last one cost."""
        others = [state for state in self._states[1:] if state.healthy]
        for state in others or [self._baseline]:
            fewest = stopping.FEWEST_REPLICATES
            built = [s.results[-1] for s in {state, self._baseline} if s.results]
            if sum(one.preparing_s + _CALLS * one.value() for one in built) > _COSTLY_PREPARATION_S:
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

    def _needs_more(self, state: MemberState) -> bool:
        baseline, stopping = self._baseline, self._stopping
        if not (state.healthy and baseline.healthy) or _edited_file(self._states):
            return False
        if isinstance(stopping, Racing):
            return race.needs_more(state, self._states, stopping)
        if isinstance(stopping, Comparing):
            if MetricsInTurns(baseline, state, stopping).ask_for_more():
                return True
            if not stopping.cares_about(TIME.name):
                return False
        elif state.is_unchecked or baseline.is_unchecked:
            return False  # it gets no speed-up
        return not Speedup.of(state, baseline, stopping).is_enough
