"""Prepares a folder for `--resume`, and tells the user what is kept and what runs again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from ..cells import CODE, Member
from ..errors import InputError
from ..manifest.plan.shards import Shard
from ..results.comparisons import Comparison
from ..results.fingerprint import what_changed
from ..results.folder import COMPARISON, DROPPED, RESULTS, Folder
from ..results.reading import read_comparisons, read_records
from ..results.records import Record, to_line
from ..results.resume import Resumption, reason_to_retry_skips, resume
from ..results.run_info import read_info
from ..units import count_text
from ..version import __version__
from .pairs import Pair
from .planning import Plan
from .session import Session
from .side_versions import SideVersions


def resume_folder(
    folder: Folder, plan: Plan, extra_passes: Sequence[str], session: Session
) -> Resumption:
    """Leaves only the records that are still valid in results.jsonl, and returns what to run."""
    notice = session.listener.notice
    _require_same_shard(folder, plan.shard)
    records = read_records(folder.path, notice)
    resumption = resume(plan.groups, plan.unfiltered, records, session.build_of)
    replaced = {record.id: record for record in resumption.dropped}
    for group in resumption.to_run:
        for member in group.members:
            _require_torch(member, replaced.get(member.cell.id), session)
    _keep_only(folder, RESULTS, resumption.kept, resumption.dropped, notice)
    for kind in extra_passes:
        lacking = [record for record in resumption.kept if _lacks_files(folder, kind, record)]
        if lacking:
            notice(
                f"{len(lacking):,} of them have nothing under {kind}/; for that, use a new --out"
            )
    _give_reasons(resumption.reasons, notice)
    return resumption


def earlier_cell_ids(folder: Folder) -> set[str]:
    """Returns the cells that the saved comparison set out to judge, in all of its shards."""
    lines = read_comparisons(folder.path, lambda _: None)
    return {*(read_info(folder.path).thresholds or ()), *(line.id for line in lines)}


def resume_comparison(
    folder: Folder,
    pairs: Sequence[Pair],
    selected: Collection[str],
    shard: Shard | None,
    versions: SideVersions,
    session: Session,
) -> tuple[list[Comparison], int]:
    """Leaves only the verdicts to keep in comparison.jsonl.

    Returns them, and how many of them are out of date but not `selected`. A valid verdict is kept
    whatever it is. Measuring it again would be a second chance, which the rate of false alarms
    does not allow for.
    """
    notice = session.listener.notice
    if read_info(folder.path).in_turns is False:
        raise InputError(f"{folder.path} holds the result of a `diff`; use another --out")
    _require_same_shard(folder, shard)
    saved = {line.id: line for line in read_comparisons(folder.path, notice)}
    kept, reasons, outdated = [], Counter[str](), 0
    for pair in pairs:
        line = saved.get(pair.id)
        if pair.id not in selected:
            is_outdated = bool(line and _what_changed(pair, line, versions, session))
            if line and not (is_outdated and shard):  # `merge` would take it for a current one
                kept.append(saved.pop(pair.id))
                outdated += is_outdated
        elif line is None:
            reasons["they had not finished"] += 1
        elif reason := _reason_to_compare_again(pair, line, versions, session):
            reasons[reason] += 1
            for member, record in ((pair.base, line.base), (pair.head, line.head)):
                _require_torch(member, record, session)
        else:
            kept.append(saved.pop(pair.id))
    _keep_only(folder, COMPARISON, kept, list(saved.values()), notice)
    _give_reasons(reasons, notice)
    return kept, outdated


def _reason_to_compare_again(
    pair: Pair, line: Comparison, versions: SideVersions, session: Session
) -> str | None:
    """Completes the sentence "running N cells because ...", or returns None to keep the line."""
    records = [record for record in (line.base, line.head) if record]
    if any(record.status.failed for record in records):
        return "they had failed on a side"
    return _what_changed(pair, line, versions, session) or reason_to_retry_skips(records)


def _what_changed(
    pair: Pair, line: Comparison, versions: SideVersions, session: Session
) -> str | None:
    if (pair.base is None, pair.head is None) != (line.base is None, line.head is None):
        return "a side gained or lost them"
    records = [record for record in (line.base, line.head) if record]
    builds = [None if member.skip else session.build_of(member) for member in pair.members]
    for record, now in zip(records, versions.fingerprints_now(pair, records, builds)):
        if changed := what_changed(record.fingerprint, now):
            return changed
    return None


def _require_torch(member: Member | None, record: Record | None, session: Session) -> None:
    """Raises if a record would be replaced by the error of an interpreter that no longer works."""
    had_torch = record and (record.machine or {}).get("torch")
    if had_torch and member and not member.skip and session.build_of(member) is None:
        needed = " and ".join(("torch", *member.side.preload))
        raise InputError(
            f"--resume: {member.side.python} cannot import {needed}, so the saved results are left "
            "as they are; fix that, or name another interpreter"
        )


def _require_same_shard(folder: Folder, shard: Shard | None) -> None:
    saved_shard = read_info(folder.path).shard
    if saved_shard and shard and str(saved_shard) != str(shard):
        raise InputError(f"{folder.path} holds shard {saved_shard}; give each shard its own --out")


def _keep_only(
    folder: Folder,
    name: str,
    kept: Sequence[Record | Comparison],
    dropped: Sequence[Record | Comparison],
    notice: Callable[[str], None],
) -> None:
    """Moves the `dropped` lines from the file called `name` to dropped.jsonl."""
    if (saved_by := read_info(folder.path).benchcell) not in (None, __version__):
        notice(f"the results of benchcell {saved_by} are out of date in {__version__}")
    if dropped:
        folder.set_aside([to_line(line) for line in dropped])
        notice(f"moved {count_text(len(dropped), 'earlier result')} to {folder.path / DROPPED}")
    folder.replace(name, map(to_line, kept))
    notice(f"keeping {count_text(len(kept), 'cell')}")


def _give_reasons(reasons: Counter[str], notice: Callable[[str], None]) -> None:
    for reason, count in reasons.items():
        notice(f"running {count_text(count, 'cell')} because {reason}")


def _lacks_files(folder: Folder, kind: str, record: Record) -> bool:
    """Whether an extra pass would have saved files for this cell, but the folder has none."""
    if not record.time_s:
        return False
    if kind == CODE and record.compile_s is None:  # eager generates no code
        return False
    return not folder.has_files(kind, record)
