"""Turns a planned cell into a way that is measured as the code that would be written."""

from __future__ import annotations

import os
from dataclasses import replace

from benchcell_child.contract.paths import bytes_digest

from ...cells import Member
from ...results.records import Record
from .code import runs_as_given, source_of


def as_way(member: Member, folder: str | None = None, saves: bool = False) -> Member:
    """Returns a member as it is measured: as the code that --output would write.

    The ways of a group keep their exports in `folder`, and with `saves` their packages too.
    """
    cell = member.cell
    # The user's own fuser is already code, which the written file only imports.
    as_written = bool(cell.workload.baseline_dtype) or not runs_as_given(cell.fuser)
    fuser = replace(cell.fuser, as_written=as_written)
    if folder:
        exports = os.path.join(folder, bytes_digest(ascii(cell.group).encode()))
        package = os.path.join(exports, f"way_{bytes_digest(ascii(fuser.name).encode())}")
        fuser = replace(fuser, exports=exports, package=package if saves else None)
    return member.with_cell(fuser=fuser)


def code_of(way: Member, record: Record) -> str:
    """Returns the source of a way that has been measured."""
    return source_of(way.cell, (record.evidence or {}).get("dynamic_dims"))
