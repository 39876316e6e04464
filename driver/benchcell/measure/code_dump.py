"""Collects a member's generated code, from an extra child so that no time is affected."""

from __future__ import annotations

from ..supervision.launcher import Launcher
from ..supervision.process import Fault
from .child import ask_once
from .tally import Tally


def dump_code(launcher: Launcher, tally: Tally) -> dict[str, str]:
    if not tally.timings or tally.member.cell.fuser.use == "eager":
        return {}
    folder = tally.folder / "code"
    folder.mkdir(exist_ok=True)
    job = {"type": "dump", "folder": str(folder), "dynamic_dims": tally.dims}
    try:
        ask_once(launcher, tally.member, tally.log, job, "dumped")
    except Fault as fault:
        launcher.notice(f"--dump-code: {tally.member.cell.id}: {fault.reason}")
    files = {path.name: path.read_text(errors="replace") for path in sorted(folder.iterdir())}
    return {name: text for name, text in files.items() if text}
