"""Prepares a folder for `--resume`, and tells the user what is kept and what runs again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from benchcell_child.contract.paths import file_digest

from ..cells import CODE
from ..errors import InputError
from ..plan.shards import Shard
from ..results.comparisons import Comparison
from ..results.fingerprint import what_changed
from ..results.folder import COMPARISON, RESULTS, Folder
from ..results.reading import read_comparisons, read_records
from ..results.records import Record, to_line
from ..results.resume import Resumption, reason_to_retry_skips, resume
from ..results.run_info import read_info
from ..units import count_text
from .pairs import Pair
from .planning import Plan
from .session import Session
from .side_versions import SideVersions

_DROPPED = "dropped.jsonl"


def resume_folder(
    folder: Folder, plan: Plan, extra_passes: Sequence[str], session: Session
) -> Resumption:
    """Leaves only the records that are still valid in results.jsonl, and returns what to run."""
    notice = session.listener.notice
    _require_same_shard(folder, plan.shard)
    records = read_records(folder.path, notice)
    resumption = resume(plan.groups, plan.unfiltered, records, session.build_of)
    _drop(folder, resumption.no_longer_planned, notice)
    folder.replace(RESULTS, map(to_line, resumption.kept))

    notice(f"keeping {count_text(len(resumption.kept), 'cell')}")
    for kind in extra_passes:
        lacking = [record for record in resumption.kept if _lacks_files(folder, kind, record)]
        if lacking:
            notice(
                f"{len(lacking):,} of them have nothing under {kind}/; for that, use a new --out"
            )
    _give_reasons(resumption.reasons, notice)
    return resumption


def resume_comparison(
    folder: Folder,
    pairs: Sequence[Pair],
    shard: Shard | None,
    versions: SideVersions,
    session: Session,
) -> list[Comparison]:
    """Leaves only the verdicts that are still valid in comparison.jsonl, and returns them.

    A valid verdict is kept whatever it is. Measuring it again would be a second chance, which the
    rate of false alarms does not allow for.
    """
    notice = session.listener.notice
    if read_info(folder.path).in_turns is False:
        raise InputError(f"{folder.path} holds the result of a `diff`; use another --out")
    _require_same_shard(folder, shard)
    saved = {line.id: line for line in read_comparisons(folder.path, notice)}
    kept, reasons = [], Counter[str]()
    for pair in pairs:
        line = saved.pop(pair.id, None)
        if line is None:
            reasons["they had not finished"] += 1
        elif reason := _reason_to_compare_again(pair, line, versions, session):
            reasons[reason] += 1
        else:
            kept.append(line)
    _drop(folder, list(saved.values()), notice)
    folder.replace(COMPARISON, map(to_line, kept))
    notice(f"keeping {count_text(len(kept), 'cell')}")
    _give_reasons(reasons, notice)
    return kept


def _reason_to_compare_again(
    pair: Pair, line: Comparison, versions: SideVersions, session: Session
) -> str | None:
    """Completes the sentence "running N cells because ...", or returns None to keep the line."""
    if (pair.base is None, pair.head is None) != (line.base is None, line.head is None):
        return "a side gained or lost them"
    records = [record for record in (line.base, line.head) if record]
    if any(record.status.failed for record in records):
        return "they had failed on a side"
    builds = [None if member.skip else session.build_of(member) for member in pair.members]
    for record, now in zip(records, versions.fingerprints_now(pair, records, builds)):
        if changed := what_changed(record.fingerprint, now):
            return changed
    return reason_to_retry_skips(records)


def _require_same_shard(folder: Folder, shard: Shard | None) -> None:
    saved_shard = read_info(folder.path).shard
    if saved_shard and shard and str(saved_shard) != str(shard):
        raise InputError(f"{folder.path} holds shard {saved_shard}; give each shard its own --out")


def _drop(
    folder: Folder, lines: Sequence[Record | Comparison], notice: Callable[[str], None]
) -> None:
    if lines:
        folder.append(_DROPPED, map(to_line, lines))
        cells = count_text(len(lines), "cell")
        notice(f"{cells} no longer planned: moved to {folder.path / _DROPPED}")


def _give_reasons(reasons: Counter[str], notice: Callable[[str], None]) -> None:
    for reason, count in reasons.items():
        notice(f"running {count_text(count, 'cell')} because {reason}")


def source_digests(records: Sequence[Record]) -> dict[str, str]:
    """Returns the current digest of each of the user's files that these cells imported."""
    paths = {path for record in records for child in record.processes for path in child.sources}
    return {path: file_digest(path) for path in paths}


def _lacks_files(folder: Folder, kind: str, record: Record) -> bool:
    """Whether an extra pass would have saved files for this cell, but the folder has none."""
    if not record.time_s:
        return False
    if kind == CODE and record.compile_s is None:  # eager generates no code
        return False
    return not folder.has_files(kind, record)
