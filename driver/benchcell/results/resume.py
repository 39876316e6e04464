"""Decides which saved groups still stand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from benchcell_child.contract.messages import Build
from benchcell_child.contract.paths import file_digest

from ..cells import Group, Member
from ..machine.description import build_facts
from ..plan.filters import narrowed
from .fingerprint import fingerprint, what_changed
from .records import Record

UNFINISHED = "they had not finished"


@dataclass(frozen=True)
class Resumption:
    kept: list[Record]
    to_run: list[Group]
    reasons: Counter[str]  # cells to run, by why
    strays: list[Record]  # of cells that the targets no longer have


def resume(
    groups: Sequence[Group],
    unfiltered: Sequence[Group],
    saved: Sequence[Record],
    build_of: Callable[[Member], Build | None],
) -> Resumption:
    by_id = {record.id: record for record in saved}
    whole = {group.members[0].cell.id: group for group in unfiltered}
    unfiltered_ids = {member.cell.id for group in unfiltered for member in group.members}
    to_run, reasons = [], Counter[str]()
    for group in groups:
        if reason := _why_again(group, by_id, build_of):
            # Saved rows that a filter leaves out would otherwise outlive their baseline.
            ids = {member.cell.id for member in group.members}
            everyone = whole[group.members[0].cell.id]
            ids |= {m.cell.id for m in everyone.members if m.cell.id in by_id}
            (group,) = narrowed([everyone], ids)
            to_run.append(group)
            reasons[reason] += len(group.members)
    again = {member.cell.id for group in to_run for member in group.members}
    return Resumption(
        [r for r in by_id.values() if r.id in unfiltered_ids and r.id not in again],
        to_run,
        reasons,
        [r for r in by_id.values() if r.id not in unfiltered_ids],
    )


def _why_again(
    group: Group, saved: Mapping[str, Record], build_of: Callable[[Member], Build | None]
) -> str | None:
    if any(member.cell.id not in saved for member in group.members):
        return UNFINISHED
    if any(saved[member.cell.id].status.failed for member in group.members):
        return "a cell of their group had failed"
    for member in group.members:
        record = saved[member.cell.id]
        sources = {path: file_digest(path) for one in record.processes for path in one.sources}
        build = None if member.skip else build_of(member)
        now = fingerprint(member, group.members[0], group.stopping, build_facts(build), sources)
        if changed := what_changed(record.fingerprint, now):
            return changed
    records = [saved[member.cell.id] for member in group.members]
    if any(r.skipped_by in ("model", "machine") for r in records) and not any(
        r.time_s for r in records
    ):
        return "they were skipped, and may run now"
    return None
