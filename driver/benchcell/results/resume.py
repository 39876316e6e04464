"""Decides which groups of a saved run are still valid, and which must run again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from benchcell_child.contract.messages import Build
from benchcell_child.contract.outcomes import SkippedBy

from ..cells import Group, Member
from ..manifest.plan.filters import narrowed
from ..processes.machine.description import build_facts
from .file_versions import current_digests
from .fingerprint import fingerprint, what_changed
from .records import Record


@dataclass(frozen=True)
class Resumption:
    """What `--resume` does with each saved record and each planned group."""

    kept: list[Record]
    to_run: list[Group]
    reasons: Counter[str]  # how many cells run again for each reason
    dropped: list[Record]  # those that run again, and those that are no longer planned


def resume(
    groups: Sequence[Group],
    unfiltered: Sequence[Group],
    saved: Sequence[Record],
    build_of: Callable[[Member], Build | None],
) -> Resumption:
    """Sorts the selected `groups` into those to keep and those to run again as a whole.

    `unfiltered` is the plan before filters. A saved record that only a filter leaves out is kept.
    """
    saved_by_id = {record.id: record for record in saved}
    unfiltered_by_baseline = {group.members[0].cell.id: group for group in unfiltered}
    to_run, reasons = [], Counter[str]()
    for group in groups:
        if reason := _reason_to_run(group, saved_by_id, build_of):
            # Saved cells that a filter leaves out run again too. Otherwise their speed-ups would
            # refer to a baseline record that has been replaced.
            whole = unfiltered_by_baseline[group.members[0].cell.id]
            already_saved = {cell_id for cell_id in _cell_ids([whole]) if cell_id in saved_by_id}
            (widened,) = narrowed([whole], _cell_ids([group]) | already_saved)
            to_run.append(widened)
            reasons[reason] += len(widened.members)
    still_valid = _cell_ids(unfiltered) - _cell_ids(to_run)
    return Resumption(
        kept=[record for record in saved_by_id.values() if record.id in still_valid],
        to_run=to_run,
        reasons=reasons,
        dropped=[record for record in saved_by_id.values() if record.id not in still_valid],
    )


def _cell_ids(groups: Iterable[Group]) -> set[str]:
    return {member.cell.id for group in groups for member in group.members}


def _reason_to_run(
    group: Group, saved: Mapping[str, Record], build_of: Callable[[Member], Build | None]
) -> str | None:
    """Completes the sentence "running N cells because ...", or returns None to keep the group."""
    if any(member.cell.id not in saved for member in group.members):
        return "they had not finished"
    records = [saved[member.cell.id] for member in group.members]
    if any(record.status.failed for record in records):
        return "a cell of their group had failed"
    for member, record in zip(group.members, records):
        sources = current_digests(record)
        build = None if member.skip else build_of(member)
        now = fingerprint(member, group.members[0], group.stopping, build_facts(build), sources)
        if changed := what_changed(record.fingerprint, now):
            return changed
    return reason_to_retry_skips(records)


def reason_to_retry_skips(records: Sequence[Record]) -> str | None:
    """Gives a reason to run a group again if nothing was timed, and the cause may have gone."""
    skipped_while_running = any(
        record.skipped_by in (SkippedBy.MODEL, SkippedBy.MACHINE) for record in records
    )
    if skipped_while_running and not any(record.time_s for record in records):
        return "they were skipped, and may run now"
    return None
