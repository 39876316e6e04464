"""Decides which saved results are still valid, and which groups must be measured again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from benchcell_child.contract.outcomes import SkippedBy

from ..cells import Group, Member, cell_ids
from ..errors import InputError
from ..manifest.plan.filters import narrowed
from .comparisons import Comparison
from .fingerprint import BuildOf, what_changed
from .records import Record

Line = TypeVar("Line", Record, Comparison)
# Completes the sentence "running N cells because ...", or returns None to keep the group.
ReasonToRun = Callable[[Group, Mapping[str, Record], BuildOf], str | None]

UNFINISHED = "they had not finished"


@dataclass(frozen=True)
class Resumption(Generic[Line]):
    """What `--resume` does. The saved lines that are not kept are set aside."""

    kept: list[Line]
    to_run: list[Group]
    reasons: Counter[str]  # how many cells run again for each reason


def reason_to_run(group: Group, saved: Mapping[str, Record], build_of: BuildOf) -> str | None:
    """Gives the reason to measure a group of a run again."""
    if any(member.cell.id not in saved for member in group.members):
        return UNFINISHED
    records = [saved[member.cell.id] for member in group.members]
    if any(record.status.failed for record in records):
        return "a cell of their group had failed"
    return what_changed_in(group, saved, build_of) or reason_to_retry_skips(records)


def resume(
    groups: Sequence[Group],
    unfiltered: Sequence[Group],
    saved: Mapping[str, Record],
    build_of: BuildOf,
    why_run: ReasonToRun = reason_to_run,
) -> Resumption[Record]:
    """Sorts the selected `groups` into those to keep and those to run again as a whole.

    `unfiltered` is the plan before filters. A saved record that only a filter leaves out is kept.
    """
    unfiltered_by_baseline = {group.members[0].cell.id: group for group in unfiltered}
    to_run, reasons = [], Counter[str]()
    for group in groups:
        if reason := why_run(group, saved, build_of):
            # Saved cells that a filter leaves out run again too. Otherwise their speed-ups would
            # refer to a baseline record that has been replaced.
            whole = unfiltered_by_baseline[group.members[0].cell.id]
            already_saved = {cell_id for cell_id in cell_ids([whole]) if cell_id in saved}
            (widened,) = narrowed([whole], {*cell_ids([group]), *already_saved})
            for member in widened.members:
                require_torch(member, saved.get(member.cell.id), build_of)
            to_run.append(widened)
            reasons[reason] += len(widened.members)
    still_valid = set(cell_ids(unfiltered)) - set(cell_ids(to_run))
    kept = [record for record in saved.values() if record.id in still_valid]
    return Resumption(kept, to_run, reasons)


def what_changed_in(group: Group, saved: Mapping[str, Record], build_of: BuildOf) -> str | None:
    """Says what has changed since any of the group's saved records was measured."""
    for member in group.members:
        record = saved.get(member.cell.id)
        if record and (changed := what_changed(record, member, group, build_of)):
            return changed
    return None


def reason_to_retry_skips(records: Sequence[Record]) -> str | None:
    """Gives a reason to run a group again if nothing was timed, and the cause may have gone."""
    skipped_while_running = any(
        record.skipped_by in (SkippedBy.MODEL, SkippedBy.MACHINE) for record in records
    )
    if skipped_while_running and not any(record.time_s for record in records):
        return "they were skipped, and may run now"
    return None


def require_torch(member: Member | None, record: Record | None, build_of: BuildOf) -> None:
    """Raises if a record would be replaced by the error of an interpreter that no longer works."""
    had_torch = record and (record.machine or {}).get("torch")
    if had_torch and member and not member.skip and build_of(member) is None:
        needed = " and ".join(("torch", *member.side.preload))
        raise InputError(
            f"--resume: {member.side.python} cannot import {needed}, so the saved results are left "
            "as they are; fix that, or name another interpreter"
        )
