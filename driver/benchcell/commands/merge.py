"""Joins the folders of shards into the folder of one run, comparison or search."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import InputError
from ..execute.session import Session
from ..requests.commands import MergeRequest
from ..results import merging
from ..results.comparisons import Comparison
from ..results.folder import COMPARISON, FASTEST, RESULTS, Folder
from ..results.records import Record, to_line
from ..results.run_info import read_info
from ..results.saved import (
    Saved,
    SavedComparison,
    SavedFastest,
    SavedNothing,
    SavedRun,
    read_folder,
)
from .saving import save_comparison


@dataclass(frozen=True)
class MergeResult:
    """The merged folder, and a sentence for each shard that is missing, unfinished or left out."""

    saved: Saved
    problems: list[str]


def merge(request: MergeRequest, session: Session) -> MergeResult:
    """Copies the records and files of the shards that belong together into a new folder."""
    shards: list[Saved] = []
    for path in request.folders:
        if request.out and request.out.resolve() == path.resolve():
            raise InputError(f"--out: {path} is one of the shards; name a new folder")
        if (path / RESULTS).exists() or (path / COMPARISON).exists():
            shards.append(read_folder(path, session.listener.notice))
        else:  # a shard that never started is one of the merge's problems, not an error
            shards.append(SavedNothing(path, read_info(path)))
    merger = merging.merge(shards)
    with Folder(request.out) as folder:
        save = _save_comparison if merger.is_comparison else _save_run
        return save(merger, folder)


def _save_run(merger: merging.Merger, folder: Folder) -> MergeResult:
    records = []
    for shard, line in merger.lines:
        if isinstance(line, Record):
            folder.copy_files(line, shard.folder)
            records.append(line)
    folder.write_info(merger.info)
    folder.replace(RESULTS, map(to_line, records))
    if (answers := merger.answers) is None:
        return MergeResult(SavedRun(folder.path, merger.info, records), merger.problems)
    folder.write_json(FASTEST, answers)
    return MergeResult(SavedFastest(folder.path, merger.info, records, answers), merger.problems)


def _save_comparison(merger: merging.Merger, folder: Folder) -> MergeResult:
    for shard in merger.shards:
        folder.copy_logs_and_profiles(shard.folder)
    comparisons = [line for _, line in merger.lines if isinstance(line, Comparison)]
    saved = SavedComparison(folder.path, merger.info, comparisons)
    save_comparison(folder, saved)
    return MergeResult(saved, merger.problems)
