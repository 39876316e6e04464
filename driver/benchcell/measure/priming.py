"""Compiles a tiny model once for each side, in a child that is thrown away.

That builds inductor's precompiled header before any cell's `compile_s` is taken, and tells a
machine that cannot compile at all from a model that does not compile.
"""

from __future__ import annotations

import json

from benchcell_child.protocol import Fuser, Workload

from ..plan.groups import Cell, Member
from ..supervision.launcher import Launcher
from ..supervision.log import Log
from ..supervision.process import Fault
from .child import ask_once, needs_of
from .replicate import Progress
from .tally import Tally

_TIMEOUT_S = 300.0


def prime(launcher: Launcher, tally: Tally, progress: Progress) -> None:
    if "inductor" not in needs_of(tally.member):
        return
    fuser = tally.member.cell.fuser
    fault = _once(launcher, tally, Fuser("inductor", "inductor"), progress)
    if fault and fault.status == "skipped":
        tally.fault = fault
    elif fault and fault.status == "error" and fault.phase == "compile":
        reason = f"inductor cannot compile even a tiny model here: {fault.reason}"
        tally.fault = Fault("skipped", reason, "start", "machine")
    elif options := {k: v for k, v in fuser.options.items() if k.startswith("cpp")}:
        _once(launcher, tally, Fuser("inductor", "inductor", options), progress)  # other headers


def _once(launcher: Launcher, tally: Tally, fuser: Fuser, progress: Progress) -> Fault | None:
    side, device = tally.member.side.template, tally.member.cell.workload.device
    key = (side, device, json.dumps(fuser.options, sort_keys=True))
    if key not in launcher.primed:
        progress(tally, "setting up the compiler")
        workload = Workload("pointwise", {"n": 64}, device=device)
        member = Member(Cell("", "", "", workload, fuser, _TIMEOUT_S), side)
        log = Log()
        try:
            ask_once(launcher, member, log, {"type": "member", "first": False}, "prepared")
            launcher.primed[key] = None
        except Fault as fault:
            launcher.primed[key] = fault
            tally.log.write(log.text().encode())
    return launcher.primed[key]
