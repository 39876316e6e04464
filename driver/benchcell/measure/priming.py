"""Compiles a tiny model once for each side, in a child that is thrown away.

That builds inductor's precompiled header before any cell's `compile_s` is taken, and tells a
machine that cannot compile at all from a model that does not compile.
"""

from __future__ import annotations

import json

from benchcell_child.contract.workload import Fuser, Workload

from ..cells import Cell, Member
from ..processes.launcher import Launcher
from ..processes.log import Log
from ..processes.process import Fault
from .child import ask_once, needs_of
from .member_state import MemberState
from .replicate import Progress

_TIMEOUT_S = 300.0


def prime(launcher: Launcher, state: MemberState, progress: Progress) -> None:
    if "inductor" not in needs_of(state.member):
        return
    fuser = state.member.cell.fuser
    fault = _once(launcher, state, Fuser("inductor", "inductor"), progress)
    if fault and fault.status == "skipped":
        state.fault = fault
    elif fault and fault.status == "error" and fault.phase == "compile":
        reason = f"inductor cannot compile even a tiny model here: {fault.reason}"
        state.fault = Fault("skipped", reason, "start", "machine")
    elif options := {k: v for k, v in fuser.options.items() if k.startswith("cpp")}:
        _once(launcher, state, Fuser("inductor", "inductor", options), progress)  # other headers


def _once(launcher: Launcher, state: MemberState, fuser: Fuser, progress: Progress) -> Fault | None:
    side, device = state.member.side.template, state.member.cell.workload.device
    key = (side, device, json.dumps(fuser.options, sort_keys=True))
    if key not in launcher.primed:
        progress(state, "setting up the compiler")
        workload = Workload("pointwise", {"n": 64}, device=device)
        member = Member(Cell("", "", "", workload, fuser, _TIMEOUT_S), side)
        log = Log()
        try:
            ask_once(launcher, member, log, {"type": "member", "first": False}, "prepared")
            launcher.primed[key] = None
        except Fault as fault:
            launcher.primed[key] = fault
            state.log.write(log.text().encode())
    return launcher.primed[key]
