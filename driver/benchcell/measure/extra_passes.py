"""Collects a member's generated code or profile, from an extra child that is not timed."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from benchcell_child.contract.channel import Message

from ..cells import CODE
from ..processes.launcher import Launcher
from ..processes.process import Fault
from .child import ask_once
from .member_state import MemberState


def extra_passes(
    launcher: Launcher, state: MemberState, wanted: Sequence[str]
) -> dict[str, dict[str, str]]:
    """For each kind of pass, the text of each file that it made."""
    found = {}
    for kind in wanted if state.timings else ():
        if kind == CODE and state.member.cell.fuser.use == "eager":
            continue
        folder = state.folder / kind
        folder.mkdir()
        job: Message = {"type": kind, "folder": str(folder), "dynamic_dims": state.dims}
        job["time_s"] = median(state.timings[0].times)
        try:
            ask_once(launcher, state.member, state.log, job, "saved")
        except Fault as fault:
            launcher.notice(f"no {kind} for {state.member.cell.id}: {fault.reason}")
        files = {path.name: path.read_text(errors="replace") for path in sorted(folder.iterdir())}
        found[kind] = {name: text for name, text in files.items() if text}
    return found
