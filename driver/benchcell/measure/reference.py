"""Asks plain eager children about some members' saved results, in as many stages as it takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from benchcell_child.contract.catalogue import CALIBRATED, DTYPE_FLOORS_DB, SCHEMES
from benchcell_child.contract.checks import (
    Candidate,
    CheckOutputs,
    CheckResult,
    CheckScope,
    CheckStage,
    OutputsChecked,
    ReferenceFacts,
)
from benchcell_child.contract.outcomes import Status
from benchcell_child.contract.workload import Workload

from ..cells import EAGER, Side
from ..processes.faults import Fault
from ..processes.log import Log
from .member_state import MemberState
from .runner import Host


@dataclass
class Findings:
    """What the reference children have said so far."""

    results: dict[MemberState, CheckResult]
    facts: ReferenceFacts
    scope: CheckScope
    notes: list[str] = field(default_factory=list)  # about stages that could not run


def snr_floor(state: MemberState) -> float | None:
    """Returns the least signal-to-noise ratio of a member, or None if a tolerance applies."""
    cell = state.member.cell
    defaults = [SCHEMES[cell.fuser.quantize]] if cell.fuser.quantize else []
    if state.facts.is_narrowed:
        defaults.append(DTYPE_FLOORS_DB[cell.workload.compute_dtype])
    if not defaults and not cell.by_snr:
        return None
    if cell.min_snr_db is not None:
        return cell.min_snr_db
    # Under the user's own bounds, the outputs need only hold more signal than noise.
    return min(defaults) if cell.min_cosine is None and cell.max_score_drop is None else 0.0


def reference_workload(state: MemberState) -> Workload:
    """Returns what eager computes to judge this member. A narrower dtype gets the baseline's."""
    workload = state.member.cell.workload
    if state.facts.is_narrowed:
        return workload.in_baseline_dtype()
    return replace(workload, baseline_dtype=None)


class Reference:
    """Judges members that share a tolerance, and the reference's side and workload."""

    def __init__(
        self, host: Host, states: Sequence[MemberState], side: Side, own_state: bool
    ) -> None:
        """With `own_state`, eager runs on the weights and inputs that the one member saved."""
        self._host, self._states, self._side = host, states, side
        self._state_from = str(states[0].recordings) if own_state else None

    def apply_tolerance(self) -> Findings:
        """Runs the first stage. Raises Fault if the eager model gives no output."""
        try:
            findings = self._first_stage(CheckScope.ALL_CALLS)
        except Fault as fault:
            if fault.status is Status.SKIPPED or all(map(_is_plain_eager, self._states)):
                raise
            findings = self._first_stage(CheckScope.SAME_VALUES)  # other values may have killed it
        for state, result in findings.results.items():
            same_weights = self._state_from or state.facts.digest == findings.facts.digest
            if _is_plain_eager(state) and result.problem and result.passed_before_timing:
                # Eager itself gives other results after many calls, so the model keeps state that
                # two calls did not reveal. A later call then proves nothing about any fuser.
                return self._first_stage(CheckScope.FIRST_CALL) if same_weights else findings
        return findings

    def _first_stage(self, scope: CheckScope) -> Findings:
        reply = self._ask(self._states, CheckStage.TOLERANCE, scope)
        return Findings(dict(zip(self._states, reply.results)), reply.facts, scope)

    def look_closer(self, findings: Findings) -> None:
        """Runs the later stages for the members whose values are outside the tolerance."""
        results = findings.results
        for stage in (CheckStage.DRAWS, CheckStage.FLOAT64, CheckStage.NUDGES):
            doubtful = [state for state in results if results[state].is_numeric]
            if not doubtful or findings.facts.differs_between_processes:
                return
            if not _can_help(stage, findings):
                continue
            try:
                reply = self._ask(doubtful, stage, findings.scope)
            except Fault as fault:
                findings.notes.append(f"{stage} could not run: {fault.reason}")
                continue
            findings.facts = reply.facts
            results.update(zip(doubtful, reply.results))

    def _ask(
        self, states: Sequence[MemberState], stage: CheckStage, scope: CheckScope
    ) -> OutputsChecked:
        first, log = self._states[0], Log()
        member = replace(first.member, side=self._side)
        eager = member.with_cell(fuser=EAGER, workload=reference_workload(first))
        job = CheckOutputs(
            stage=stage,
            scope=scope,
            candidates=tuple(map(_candidate, states)),
            folder=str(first.folder),
            tolerance=eager.cell.tolerance,
            ignore_outputs=eager.cell.ignore_outputs,
            state_from=self._state_from,
        )
        try:
            reply = self._host.run_job(eager, log, job, OutputsChecked)
        except Fault:
            for state in states:
                state.log.write(log.text().encode())
            raise
        states[0].sources_seen.update(reply.sources.items())
        return reply


def _is_plain_eager(state: MemberState) -> bool:
    return state.member.cell.is_plain_eager


def _can_help(stage: CheckStage, findings: Findings) -> bool:
    facts = findings.facts
    if stage is CheckStage.DRAWS:
        # If two eager processes agree and draw no random number, there is nothing to find out.
        eager_agrees = any(
            _is_plain_eager(state) and not result.problem
            for state, result in findings.results.items()
        )
        return facts.random or not facts.repeatable or not eager_agrees
    # In a model with state, the state and not the nudge would move the results.
    return stage is CheckStage.FLOAT64 or facts.repeatable


def _candidate(state: MemberState) -> Candidate:
    # Running out of time or memory on other values, after another compilation, is not a mistake.
    fault = state.new_values_fault
    is_mistake = fault is not None and fault.status in (Status.ERROR, Status.CRASHED)
    failure = fault.reason if fault and is_mistake else None
    cell = state.member.cell
    bounds = (cell.min_cosine, cell.max_score_drop, cell.fuser.quantize == CALIBRATED)
    return Candidate(str(state.recordings), snr_floor(state), failure, *bounds)
