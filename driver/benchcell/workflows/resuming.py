"""Prepares a run's folder for `--resume`, and tells the user what is kept and what runs again."""

from __future__ import annotations

from collections.abc import Sequence

from benchcell_child.contract.paths import file_digest

from ..cells import CODE
from ..errors import InputError
from ..results.folder import RESULTS, Folder
from ..results.reading import read_records
from ..results.records import Record, to_line
from ..results.resume import Resumption, resume
from ..results.run_info import read_info
from ..units import count_text
from .planning import Plan
from .session import Session

_DROPPED = "dropped.jsonl"


def resume_folder(
    folder: Folder, plan: Plan, extra_passes: Sequence[str], session: Session
) -> Resumption:
    """Leaves only the records that are still valid in results.jsonl, and returns what to run."""
    notice = session.listener.notice
    saved_shard = read_info(folder.path).shard
    if saved_shard and plan.shard and str(saved_shard) != str(plan.shard):
        raise InputError(f"{folder.path} holds shard {saved_shard}; give each shard its own --out")
    records = read_records(folder.path, notice)
    resumption = resume(plan.groups, plan.unfiltered, records, session.build_of)
    if resumption.no_longer_planned:
        folder.append(_DROPPED, map(to_line, resumption.no_longer_planned))
        cells = count_text(len(resumption.no_longer_planned), "cell")
        notice(f"{cells} no longer planned: moved to {folder.path / _DROPPED}")
    folder.replace(RESULTS, map(to_line, resumption.kept))

    notice(f"keeping {count_text(len(resumption.kept), 'cell')}")
    for kind in extra_passes:
        lacking = [record for record in resumption.kept if _lacks_files(folder, kind, record)]
        if lacking:
            notice(
                f"{len(lacking):,} of them have nothing under {kind}/; for that, use a new --out"
            )
    for reason, count in resumption.reasons.items():
        notice(f"running {count_text(count, 'cell')} because {reason}")
    return resumption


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
