"""Compiles a tiny model once for each side, in a child that is then thrown away.

The catalogue says which fusers need this. For inductor, it builds the precompiled header before any
cell's compile time is measured. It also shows whether a failure to compile is caused by the machine
or by the model.
"""

from __future__ import annotations

import json
from typing import Any

from benchcell_child.contract.catalogue import fuser_entry
from benchcell_child.contract.messages import Prepare, Prepared
from benchcell_child.contract.outcomes import Phase, SkippedBy, Status
from benchcell_child.contract.workload import Fuser, Workload

from ..cells import Cell, Member, Side
from ..processes.faults import Fault
from ..processes.log import Log
from .runner import Host, Progress


class CompilerPrimer:
    """Remembers which sides, devices and compiler options have been primed, and how that went."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._outcomes: dict[tuple[Side, str, str, str], Fault | None] = {}

    def prime(self, member: Member, log: Log, progress: Progress) -> None:
        """Primes the member's compiler. If it cannot work, raises a Fault that skips the member."""
        entry = fuser_entry(member.cell.fuser.use)
        if entry is None or entry.priming is None:
            return
        use, prefix = entry.priming.use, entry.priming.option_prefix
        fault = self._compile_once(member, use, {}, log, progress)
        if fault and fault.status is Status.SKIPPED:
            raise fault
        if fault and fault.status is Status.ERROR and fault.phase is Phase.COMPILE:
            reason = f"{use} cannot compile even a tiny model here: {fault.reason}"
            raise Fault(Status.SKIPPED, reason, Phase.START, SkippedBy.MACHINE)
        options = member.cell.fuser.options
        if primed_options := {name: options[name] for name in options if name.startswith(prefix)}:
            self._compile_once(member, use, primed_options, log, progress)

    def _compile_once(
        self, member: Member, use: str, options: dict[str, Any], log: Log, progress: Progress
    ) -> Fault | None:
        """Compiles the tiny model, unless that has been done. Returns its Fault, if any."""
        side, device = member.side.template, member.cell.workload.device
        key = (side, device, use, json.dumps(options, sort_keys=True))
        if key not in self._outcomes:
            progress(member.cell.id, Phase.START)
            tiny = Cell(
                id="",
                full_id="",
                benchmark="",
                workload=Workload("pointwise", {"n": 64}, device=device),
                fuser=Fuser(use, use, options),
            )
            priming_log = Log()
            try:
                self._host.run_job(Member(tiny, side), priming_log, Prepare(first=False), Prepared)
                self._outcomes[key] = None
            except Fault as fault:
                self._outcomes[key] = fault
                log.write(priming_log.text().encode())
        return self._outcomes[key]
