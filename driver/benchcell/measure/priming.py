"""Compiles a tiny model with inductor once for each side, in a child that is then thrown away.

This builds inductor's precompiled header before any cell's compile time is measured. It also
shows whether a failure to compile is the machine's fault or the model's.
"""

from __future__ import annotations

import json
from typing import Any

from benchcell_child.contract.messages import Prepare, Prepared
from benchcell_child.contract.outcomes import Phase, SkippedBy, Status
from benchcell_child.contract.workload import Fuser, Workload

from ..cells import Cell, Member, Side
from ..processes.faults import Fault
from ..processes.log import Log
from .process_runner import setup_steps
from .runner import Host, Progress


class CompilerPrimer:
    """Remembers which sides, devices and compiler options have been primed, and how that went."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._outcomes: dict[tuple[Side, str, str], Fault | None] = {}

    def prime(self, member: Member, log: Log, progress: Progress) -> None:
        """Raises a Fault that skips the member, if inductor cannot work on its side."""
        if "inductor" not in setup_steps(member):
            return
        fault = self._compile_once(member, {}, log, progress)
        if fault and fault.status is Status.SKIPPED:
            raise fault
        if fault and fault.status is Status.ERROR and fault.phase is Phase.COMPILE:
            reason = f"inductor cannot compile even a tiny model here: {fault.reason}"
            raise Fault(Status.SKIPPED, reason, Phase.START, SkippedBy.MACHINE)
        # Each set of C++ options has a precompiled header of its own.
        options = member.cell.fuser.options
        if cpp_options := {name: options[name] for name in options if name.startswith("cpp")}:
            self._compile_once(member, cpp_options, log, progress)

    def _compile_once(
        self, member: Member, options: dict[str, Any], log: Log, progress: Progress
    ) -> Fault | None:
        side, device = member.side.template, member.cell.workload.device
        key = (side, device, json.dumps(options, sort_keys=True))
        if key not in self._outcomes:
            progress(member.cell.id, "setting up the compiler")
            tiny = Cell(
                id="",
                full_id="",
                benchmark="",
                workload=Workload("pointwise", {"n": 64}, device=device),
                fuser=Fuser("inductor", "inductor", options),
            )
            own_log = Log()
            try:
                self._host.run_job(Member(tiny, side), own_log, Prepare(first=False), Prepared)
                self._outcomes[key] = None
            except Fault as fault:
                self._outcomes[key] = fault
                log.write(own_log.text().encode())
        return self._outcomes[key]
