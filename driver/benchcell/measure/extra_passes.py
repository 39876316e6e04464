"""Collects a member's generated code or profile, from an extra child that is not timed."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from benchcell_child.protocol import Message

from ..plan.groups import CODE
from ..supervision.launcher import Launcher
from ..supervision.process import Fault
from .child import ask_once
from .tally import Tally


def extra_passes(
    launcher: Launcher, tally: Tally, wanted: Sequence[str]
) -> dict[str, dict[str, str]]:
    """For each kind of pass, the text of each file that it made."""
    found = {}
    for kind in wanted if tally.timings else ():
        if kind == CODE and tally.member.cell.fuser.use == "eager":
            continue
        folder = tally.folder / kind
        folder.mkdir()
        job: Message = {"type": kind, "folder": str(folder), "dynamic_dims": tally.dims}
        job["time_s"] = median(tally.timings[0].times)
        try:
            ask_once(launcher, tally.member, tally.log, job, "saved")
        except Fault as fault:
            launcher.notice(f"no {kind} for {tally.member.cell.id}: {fault.reason}")
        files = {path.name: path.read_text(errors="replace") for path in sorted(folder.iterdir())}
        found[kind] = {name: text for name, text in files.items() if text}
    return found
