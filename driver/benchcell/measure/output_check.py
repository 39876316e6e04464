"""Has plain-eager children judge the outputs that the measured children saved."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from benchcell_child.contract.catalogue import SCHEMES
from benchcell_child.contract.channel import Message
from benchcell_child.contract.workload import Fuser

from ..processes.launcher import Launcher
from ..processes.log import Log
from ..processes.process import Fault
from .child import ask_once
from .member_state import MemberState
from .replicate import Progress


def check_outputs(launcher: Launcher, states: Sequence[MemberState], progress: Progress) -> None:
    """Runs when no measured child is alive, so that it competes with none for memory."""
    waiting = [t for t in states if t.member.cell.check and t.facts and not t.fault]
    eager_failed = any(t.fault for t in states if t.member.cell.fuser.is_plain_eager)
    while waiting:
        first = waiting[0].member
        alike = [
            state
            for state in waiting
            if (state.member.side, state.member.cell.workload) == (first.side, first.cell.workload)
        ]
        progress(alike[0], "check")
        _check_side(launcher, alike, eager_failed)
        waiting = [state for state in waiting if state not in alike]


def _check_side(launcher: Launcher, states: list[MemberState], eager_failed: bool) -> None:
    shared = {name: str(states[0].folder / f"{name}.pt") for name in ("eager", "float64")}
    try:
        facts = _ask_reference(launcher, states, {"stage": "tolerance", **shared})
    except Fault as fault:
        problem = f"the eager reference gave no output ({fault.reason})"
        for state in states:
            # Where eager's own row has failed the run, the others keep their times.
            if eager_failed or state.member.cell.fuser.is_plain_eager:
                state.warnings["unchecked"] = problem
            else:
                state.fault = Fault(
                    "error", f"{problem}; `check: false` times it unchecked", "check"
                )
        return
    verdicts = dict(zip(states, facts.pop("verdicts")))
    note = None
    for stage in ("draws", "float64", "nudges"):
        doubtful = [
            state for state in states if verdicts[state]["problem"] and _floor(state) is None
        ]
        if stage == "nudges":
            doubtful = [t for t in doubtful if verdicts[t]["problem"].startswith("gradient")]
        if not doubtful or (stage == "float64" and facts["random"]):
            break
        try:
            reply = _ask_reference(launcher, doubtful, {"stage": stage, "facts": facts, **shared})
        except Fault as fault:
            note = f"{stage} could not run, so the tolerance decided: {fault.reason}"
            continue
        facts["random"] = reply.get("random", facts["random"])
        verdicts.update(zip(doubtful, reply["verdicts"]))
    for state, verdict in verdicts.items():
        _apply(state, verdict, facts["random"], note)


def _floor(state: MemberState) -> float | None:
    cell = state.member.cell
    if cell.fuser.quantize is None:
        return None
    return SCHEMES[cell.fuser.quantize] if cell.min_snr_db is None else cell.min_snr_db


def _apply(state: MemberState, verdict: Message, random: bool, note: str | None) -> None:
    state.accuracy = dict(verdict["accuracy"])
    if verdict["problem"]:
        state.fault = Fault("wrong", verdict["problem"], "check")
        if note:
            state.accuracy["note"] = note
    if not verdict["same_weights"]:
        state.warnings["nondeterministic"] = (
            "weights or inputs differ between processes, so the values of the outputs were not "
            "compared; draw them from torch's, NumPy's or random's global generator"
        )
    elif random:
        state.warnings["nondeterministic"] = (
            "the model is random, so outputs are held to twice the distance between eager draws"
        )


def _ask_reference(launcher: Launcher, states: list[MemberState], job: Message) -> Message:
    member = states[0].member
    eager = dataclasses.replace(member.cell, fuser=Fuser("eager", "eager"))
    candidates = [
        {
            "early": str(state.early_outputs),
            "late": str(state.late_outputs),
            "digest": (state.facts or {})["digest"],
            "min_snr_db": _floor(state),
        }
        for state in states
    ]
    job = {"type": "reference", "tolerance": eager.tolerance, "candidates": candidates, **job}
    log = Log()
    try:
        return ask_once(launcher, dataclasses.replace(member, cell=eager), log, job, "judged")
    except Fault:
        for state in states:
            state.log.write(log.text().encode())
        raise
