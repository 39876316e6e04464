"""Has plain-eager children judge the outputs that the measured children saved."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from benchcell_child.catalogue import SCHEMES
from benchcell_child.protocol import Fuser, Message

from ..supervision.launcher import Launcher
from ..supervision.log import Log
from ..supervision.process import Fault
from .child import ask_once
from .replicate import Progress
from .tally import Tally


def check_outputs(launcher: Launcher, tallies: Sequence[Tally], progress: Progress) -> None:
    """Runs when no measured child is alive, so that it competes with none for memory."""
    waiting = [t for t in tallies if t.member.cell.check and t.facts and not t.fault]
    eager_failed = any(t.fault for t in tallies if t.member.cell.fuser.is_plain_eager)
    while waiting:
        first = waiting[0].member
        alike = [
            tally
            for tally in waiting
            if (tally.member.side, tally.member.cell.workload) == (first.side, first.cell.workload)
        ]
        progress(alike[0], "check")
        _check_side(launcher, alike, eager_failed)
        waiting = [tally for tally in waiting if tally not in alike]


def _check_side(launcher: Launcher, tallies: list[Tally], eager_failed: bool) -> None:
    shared = {name: str(tallies[0].folder / f"{name}.pt") for name in ("eager", "float64")}
    try:
        facts = _ask_reference(launcher, tallies, {"stage": "tolerance", **shared})
    except Fault as fault:
        problem = f"the eager reference gave no output ({fault.reason})"
        for tally in tallies:
            # Where eager's own row has failed the run, the others keep their times.
            if eager_failed or tally.member.cell.fuser.is_plain_eager:
                tally.warnings["unchecked"] = problem
            else:
                tally.fault = Fault(
                    "error", f"{problem}; `check: false` times it unchecked", "check"
                )
        return
    verdicts = dict(zip(tallies, facts.pop("verdicts")))
    note = None
    for stage in ("draws", "float64", "nudges"):
        doubtful = [
            tally for tally in tallies if verdicts[tally]["problem"] and _floor(tally) is None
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
    for tally, verdict in verdicts.items():
        _apply(tally, verdict, facts["random"], note)


def _floor(tally: Tally) -> float | None:
    cell = tally.member.cell
    if cell.fuser.quantize is None:
        return None
    return SCHEMES[cell.fuser.quantize] if cell.min_snr_db is None else cell.min_snr_db


def _apply(tally: Tally, verdict: Message, random: bool, note: str | None) -> None:
    tally.accuracy = dict(verdict["accuracy"])
    if verdict["problem"]:
        tally.fault = Fault("wrong", verdict["problem"], "check")
        if note:
            tally.accuracy["note"] = note
    if not verdict["same_weights"]:
        tally.warnings["nondeterministic"] = (
            "weights or inputs differ between processes, so the values of the outputs were not "
            "compared; draw them from torch's, NumPy's or random's global generator"
        )
    elif random:
        tally.warnings["nondeterministic"] = (
            "the model is random, so outputs are held to twice the distance between eager draws"
        )


def _ask_reference(launcher: Launcher, tallies: list[Tally], job: Message) -> Message:
    member = tallies[0].member
    eager = dataclasses.replace(member.cell, fuser=Fuser("eager", "eager"))
    candidates = [
        {
            "early": str(tally.early_outputs),
            "late": str(tally.late_outputs),
            "digest": (tally.facts or {})["digest"],
            "min_snr_db": _floor(tally),
        }
        for tally in tallies
    ]
    job = {"type": "reference", "tolerance": eager.tolerance, "candidates": candidates, **job}
    log = Log()
    try:
        return ask_once(launcher, dataclasses.replace(member, cell=eager), log, job, "judged")
    except Fault:
        for tally in tallies:
            tally.log.write(log.text().encode())
        raise
