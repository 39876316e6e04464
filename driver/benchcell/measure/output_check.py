"""Checks the results that a group's first children saved, and notes the outcome on each member."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchcell_child.contract.catalogue import USER_FUSER, fuser_entry
from benchcell_child.contract.checks import (
    Accuracy,
    CheckMethod,
    CheckResult,
    CheckScope,
    RecordOtherWeights,
)
from benchcell_child.contract.messages import Recording, Saved
from benchcell_child.contract.outcomes import Phase, Status

from ..cells import Side
from ..processes.faults import Fault
from ..results import records
from ..results.metric_changes import MetricVerdict
from ..results.records import WarningCode
from .gates.outputs import compare_outputs
from .member_state import FAILED_TRIAL, MemberState
from .reference import Findings, Reference, reference_workload, snr_floor
from .runner import Host, Progress

# Runs one more child of a member, alone, to make this recording. Its times are thrown away.
RecordAgain = Callable[[MemberState, Recording], None]
_MUCH_WORK_LEFT = 0.25  # to a thread, as a share of a call
_KEEPS_STATE = (
    "eager's results change from call to call, so the model seems to keep state; a `reset` "
    "function from the factory would let every call start from the same state"
)


class OutputCheck:
    """Compares each member's saved results with eager's, and records them again where needed.

    It runs while no timed child is alive, so that the reference has the memory to itself.
    """

    def __init__(
        self,
        host: Host,
        states: Sequence[MemberState],
        progress: Progress,
        record_again: RecordAgain,
        has_variants: bool,
    ) -> None:
        """Without `has_variants`, the members are a comparison's sides, which a gate compares."""
        self._host, self._states = host, states
        self._baseline = states[0] if has_variants and states[0].healthy else None
        self._progress, self._record_again = progress, record_again
        self._eager = [state for state in states if state.member.cell.is_plain_eager]

    def run(self) -> None:
        waiting = [s for s in self._states if s.member.cell.check and s.results and not s.fault]
        waiting = [state for state in waiting if not state.member.cell.runs_as_in_pytest]
        while waiting:
            first = waiting[0].member
            alike = [
                state
                for state in waiting
                if self._reference_side(state) == self._reference_side(waiting[0])
                and state.member.cell.tolerance == first.cell.tolerance
                and reference_workload(state) == reference_workload(waiting[0])
            ]
            self._progress(first.cell.id, Phase.CHECK)
            self._check(alike)
            waiting = [state for state in waiting if state not in alike]
        for state in self._states:
            if not state.fault:
                self._judge_shortcuts(state)
            if state.healthy and state.accuracy:
                self._compare_with_baseline(state)

    def _reference_side(self, state: MemberState) -> Side:
        """A variant's own variables may change the answers, so eager gets the baseline's."""
        side = state.member.side
        if self._baseline and replace(self._baseline.member.side, env=side.env) == side:
            return self._baseline.member.side
        return side

    def _compare_with_baseline(self, state: MemberState) -> None:
        """Judges a variant with its own interpreter or packages, as `compare` would."""
        base = self._baseline
        if not (base and base.healthy) or self._reference_side(state) == base.member.side:
            return
        change = compare_outputs(base, state, None, self._host, self._progress)
        if change and change.verdict is MetricVerdict.WORSE:
            reason = (
                f"its answers are not those of {base.member.cell.fuser.name}: {change.reason}; "
                "the variant's `tolerance` allows a larger difference"
            )
            state.fault = Fault(Status.WRONG, reason, Phase.CHECK)

    def _check(
        self, states: Sequence[MemberState], own_state: bool = False, asked_factory: bool = False
    ) -> None:
        """Checks members' recordings. The flags say how those were made; see `Recording`."""
        reference = Reference(self._host, states, self._reference_side(states[0]), own_state)
        try:
            findings = reference.apply_tolerance()
        except Fault as fault:
            for state in states:
                self._note_missing_reference(state, fault, own_state)
            return
        if not own_state and not asked_factory:
            for path in findings.facts.unmatched_ignores:
                cell = states[0].member.cell.id
                self._host.notice(f"`ignore_outputs` has {path!r}, which is no output of {cell}")
        unseeded = []
        if not own_state:
            unseeded = [state for state in states if state.facts.digest != findings.facts.digest]
        findings.results = {s: r for s, r in findings.results.items() if s not in unseeded}
        reference.look_closer(findings)
        for state, result in findings.results.items():
            if result.on_other_weights:
                findings.results[state] = self._fused_with_other_weights(state, own_state)
        for state, result in findings.results.items():
            _note_result(state, result, findings)
        for state in unseeded:
            state.differs_between_processes = True
            state.warnings[WarningCode.NONDETERMINISTIC] = (
                "weights or inputs differ between processes, so each process times other values; "
                "draw them from torch's, NumPy's or random's global generator"
            )
            self._check_again(state, own_state=True, ask_factory=asked_factory)
        for state, result in findings.results.items():
            if asked_factory or state in self._eager or not findings.facts.repeatable:
                continue
            fuser = state.member.cell.fuser
            is_users_own = fuser.function or fuser_entry(fuser.use) is USER_FUSER
            if result.on_new_values and state.fault and is_users_own:
                self._confirm_with_factory(state, state.fault, own_state)
            elif result.new_values_problem and state.healthy:
                accuracy = state.accuracy
                self._check_again(state, own_state, ask_factory=True)
                if not state.fault and not _passed_new_values(state):
                    state.accuracy = accuracy  # its note says what was wrong with derived values

    def _fused_with_other_weights(self, state: MemberState, own_state: bool) -> CheckResult:
        """Judges a member that did not follow other weights again, once it is fused with them."""
        recording = Recording(str(state.recordings), own_state)
        reference = Reference(self._host, [state], self._reference_side(state), own_state)
        try:
            job = RecordOtherWeights(recording, state.facts.dynamic_dims)
            self._host.run_job(state.member, state.log, job, Saved)
            findings = reference.apply_tolerance()
        except Fault as fault:
            return CheckResult(
                problem=f"it fails when it is fused with other weights: {fault.reason}"
            )
        reference.look_closer(findings)
        return findings.results[state]

    def _confirm_with_factory(self, state: MemberState, wrong: Fault, own_state: bool) -> None:
        """Clears a member that was wrong on derived values, if it is right on the factory's.

        Derived values can break a structure on which a hand-written kernel relies, such as
        orthogonality. A compiler knows of no such structure, so it gets no second chance.
        """
        accuracy, warnings = state.accuracy, dict(state.warnings)
        state.fault = state.accuracy = None
        self._check_again(state, own_state, ask_factory=True)
        if not state.fault and state.accuracy and _passed_new_values(state):
            state.accuracy["note"] = (
                "it is right on other values from the factory, but not on values that benchcell "
                f"derived, so it relies on some property of its inputs ({wrong.reason})"
            )
        else:
            state.fault, state.accuracy, state.warnings = wrong, accuracy, warnings

    def _check_again(self, state: MemberState, own_state: bool, ask_factory: bool) -> None:
        state.warnings.pop(WarningCode.FRAGILE, None)
        self._record_again(state, Recording(str(state.recordings), own_state, ask_factory))
        if not state.fault:
            self._check([state], own_state, ask_factory)

    def _note_missing_reference(self, state: MemberState, fault: Fault, own_state: bool) -> None:
        problem = f"the eager reference gave no output ({fault.reason})"
        # The cell keeps its time if eager's own row already says what is wrong, or if eager works
        # and only cannot run on this machine or on this child's weights.
        is_explained = state in self._eager or any(eager.fault for eager in self._eager)
        if is_explained or fault.status is Status.SKIPPED or own_state:
            state.warnings[WarningCode.UNCHECKED] = problem
        else:
            reason = f"{problem}; `check: false` times it unchecked"
            state.fault = Fault(Status.ERROR, reason, Phase.CHECK)

    def _judge_shortcuts(self, state: MemberState) -> None:
        """Blames a fuser for skipping work, unless the eager model skips it in the same way."""
        in_eager = any(eager.facts.work_after_call for eager in self._eager)
        if state.facts.work_after_call > _MUCH_WORK_LEFT and self._eager and not in_eager:
            reason = (
                "it returns while another thread is still computing, so part of its work is not "
                "timed; wait for that thread before returning"
            )
            state.fault = Fault(Status.WRONG, reason, Phase.CHECK)
        if gain := state.new_values.gain_on_seen_values:
            caches = f"it is {gain:.1f} times faster on input values that it has seen before"
            if any(eager.new_values.gain_on_seen_values for eager in self._eager):
                state.warnings[WarningCode.CACHED] = (
                    f"{caches}, so this is the time of a cache hit; a `reset` function can "
                    "clear the cache"
                )
            else:
                state.cached_answers = f"{caches}, so it looks its answers up and does not compute"


def _passed_new_values(state: MemberState) -> bool:
    return bool(state.accuracy and state.accuracy.get("new_values"))


def _note_result(state: MemberState, result: CheckResult, findings: Findings) -> None:
    is_eager, facts = state.member.cell.is_plain_eager, findings.facts
    state.accuracy = _accuracy_field(result.accuracy, snr_floor(state))
    notes = list(findings.notes) if result.problem else []
    unchecked = result.unchecked
    if result.problem and result.is_numeric and facts.differs_between_processes:
        unchecked = "eager's own results differ between processes, so there is nothing to compare"
        state.warnings[WarningCode.NONDETERMINISTIC] = (
            "the model's results differ between processes; draw its random numbers from torch's, "
            "NumPy's or random's global generator"
        )
    elif result.problem and facts.random and _is_noise_of_a_variant(state, result):
        unchecked = f"the model is random, so its accuracy cannot be told ({result.problem})"
    elif result.problem:
        reason = result.problem if facts.repeatable else f"{result.problem}; {_KEEPS_STATE}"
        state.fault = Fault(Status.WRONG, reason, Phase.CHECK)
        if state.kept_caches and result.trial_file and os.path.exists(result.trial_file):
            shutil.copy(result.trial_file, state.cache.with_suffix(FAILED_TRIAL))
    elif not is_eager:
        problem = _why_no_new_values(state, result, findings.scope)
        state.accuracy["new_values"] = problem is None
        if problem:
            notes.append(f"the check on other input values could not run: {problem}")
    if result.fragile and not facts.differs_between_processes:
        state.warnings[WarningCode.FRAGILE] = result.fragile
    if notes:
        state.accuracy["note"] = "; ".join(notes)
    if unchecked and not is_eager:
        state.warnings[WarningCode.UNCHECKED] = unchecked
    if facts.random:
        state.warnings.setdefault(
            WarningCode.NONDETERMINISTIC,
            "the model is random, so outputs that differ are compared with the spread of eager's",
        )


def _is_noise_of_a_variant(state: MemberState, result: CheckResult) -> bool:
    """Whether it missed its signal-to-noise floor, as other random numbers would make it do."""
    return result.accuracy.method is CheckMethod.SNR and not state.member.cell.fuser.quantize


def _why_no_new_values(state: MemberState, result: CheckResult, scope: CheckScope) -> str | None:
    if result.new_values_problem and scope is CheckScope.SAME_VALUES:
        return "they crash the eager model"
    if result.new_values_problem and state.new_values_fault:
        return f"{result.new_values_problem}; {state.new_values_fault.reason}"
    return result.new_values_problem


def _accuracy_field(accuracy: Accuracy, min_snr_db: float | None) -> records.Accuracy:
    """Returns the `accuracy` of a record."""
    field: records.Accuracy = {
        "method": (accuracy.method if min_snr_db is None else CheckMethod.SNR).value,
        "max_abs_error": accuracy.max_abs_error,
        "snr_db": accuracy.snr_db,
    }
    if min_snr_db is None:
        field["tolerance"] = accuracy.tolerance
    else:
        field["min_snr_db"] = min_snr_db
    if accuracy.equal_share is not None:
        field["equal_share"] = accuracy.equal_share
    if accuracy.cosine is not None:
        field["cosine"] = accuracy.cosine
    if accuracy.score is not None and accuracy.eager_score is not None:
        field["score"], field["eager_score"] = accuracy.score, accuracy.eager_score
    if accuracy.ignored:
        field["ignored"] = list(accuracy.ignored)
    return field
