"""Has plain eager children check the outputs that the timed children saved."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from benchcell_child.contract.catalogue import SCHEMES
from benchcell_child.contract.messages import (
    Candidate,
    CheckOutputs,
    CheckResult,
    CheckStage,
    OutputsChecked,
    ReferenceFacts,
)
from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.workload import Fuser

from ..processes.faults import Fault
from ..processes.log import Log
from ..results.warning_codes import WarningCode
from .member_state import MemberState
from .runner import Host, Progress


def check_outputs(host: Host, states: Sequence[MemberState], progress: Progress) -> None:
    """Checks each member that was timed. No timed child is alive, so memory is free for this."""
    waiting = [s for s in states if s.member.cell.check and s.results and not s.fault]
    eager_failed = any(s.fault for s in states if s.member.cell.fuser.is_plain_eager)
    while waiting:
        first = waiting[0].member
        alike = [
            state
            for state in waiting
            if (state.member.side, state.member.cell.workload) == (first.side, first.cell.workload)
        ]
        progress(first.cell.id, Phase.CHECK.value)
        _check_side(host, alike, eager_failed)
        waiting = [state for state in waiting if state not in alike]


def _check_side(host: Host, states: list[MemberState], eager_failed: bool) -> None:
    folder = str(states[0].folder)
    try:
        reply = _ask_reference(host, states, CheckStage.TOLERANCE, folder, ReferenceFacts())
    except Fault as fault:
        problem = f"the eager reference gave no output ({fault.reason})"
        for state in states:
            # Where eager's own row has failed the run, the others keep their times.
            if eager_failed or state.member.cell.fuser.is_plain_eager:
                state.warnings[WarningCode.UNCHECKED] = problem
            else:
                reason = f"{problem}; `check: false` times it unchecked"
                state.fault = Fault(Status.ERROR, reason, Phase.CHECK)
        return
    results, facts, note = dict(zip(states, reply.results)), reply.facts, None
    for stage in (CheckStage.DRAWS, CheckStage.FLOAT64, CheckStage.NUDGES):
        doubtful = [s for s in states if results[s].problem and _floor(s) is None]
        if stage is CheckStage.NUDGES:
            doubtful = [state for state in doubtful if results[state].in_gradient]
        if not doubtful or (stage is CheckStage.FLOAT64 and facts.random):
            break
        try:
            reply = _ask_reference(host, doubtful, stage, folder, facts)
        except Fault as fault:
            note = f"{stage} could not run, so the tolerance decided: {fault.reason}"
            continue
        facts = reply.facts
        results.update(zip(doubtful, reply.results))
    for state, result in results.items():
        _apply(state, result, facts.random, note)


def _floor(state: MemberState) -> float | None:
    cell = state.member.cell
    if cell.fuser.quantize is None:
        return None
    return SCHEMES[cell.fuser.quantize] if cell.min_snr_db is None else cell.min_snr_db


def _apply(state: MemberState, result: CheckResult, random: bool, note: str | None) -> None:
    state.accuracy = dict(result.accuracy)
    if result.problem:
        state.fault = Fault(Status.WRONG, result.problem, Phase.CHECK)
        if note:
            state.accuracy["note"] = note
    if not result.same_weights:
        state.warnings[WarningCode.NONDETERMINISTIC] = (
            "weights or inputs differ between processes, so the values of the outputs were not "
            "compared; draw them from torch's, NumPy's or random's global generator"
        )
    elif random:
        state.warnings[WarningCode.NONDETERMINISTIC] = (
            "the model is random, so outputs are held to twice the distance between eager draws"
        )


def _ask_reference(
    host: Host, states: list[MemberState], stage: CheckStage, folder: str, facts: ReferenceFacts
) -> OutputsChecked:
    member = states[0].member
    eager = dataclasses.replace(member.cell, fuser=Fuser("eager", "eager"))
    candidates = tuple(
        Candidate(str(s.early_outputs), str(s.late_outputs), s.facts.digest, _floor(s))
        for s in states
    )
    job, log = CheckOutputs(stage, candidates, eager.tolerance, folder, facts), Log()
    try:
        return host.run_job(dataclasses.replace(member, cell=eager), log, job, OutputsChecked)
    except Fault:
        for state in states:
            state.log.write(log.text().encode())
        raise
