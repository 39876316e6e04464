"""Collects a member's generated code or profile, from an extra child that is not timed."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import median

from benchcell_child.contract.messages import SaveCode, Saved, SaveProfile

from ..cells import CODE
from ..processes.faults import Fault
from .member_state import MemberState
from .runner import Host


def run_extra_passes(
    host: Host, state: MemberState, kinds: Sequence[str]
) -> dict[str, dict[str, str]]:
    """Returns, for each kind of pass, the name and the text of each file that it made."""
    if not state.results:
        return {}
    fuser = state.member.cell.fuser
    if fuser.use == "eager" and not fuser.function:  # it generates no code
        kinds = [kind for kind in kinds if kind != CODE]
    return {kind: _run_pass(host, state, kind) for kind in kinds}


def _run_pass(host: Host, state: MemberState, kind: str) -> dict[str, str]:
    folder, dims = state.folder / kind, state.facts.dynamic_dims
    folder.mkdir()
    job: SaveCode | SaveProfile
    if kind == CODE:
        job = SaveCode(str(folder), dims)
    else:
        job = SaveProfile(str(folder), dims, call_s=median(state.results[0].samples()))
    try:
        host.run_job(state.member, state.log, job, Saved)
    except Fault as fault:
        host.notice(f"could not save the {kind} of {state.member.cell.id}: {fault.reason}")
    files = {path.name: path.read_text(errors="replace") for path in sorted(folder.iterdir())}
    return {name: text for name, text in files.items() if text}
