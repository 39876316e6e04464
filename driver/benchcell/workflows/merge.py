"""Joins the folders of shards into the folder of one run."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..results import merging
from ..results.folder import RESULTS, Folder
from ..results.records import to_line
from ..results.run_info import read_info
from ..results.saved import Saved, read_saved
from .session import Session


@dataclass(frozen=True, kw_only=True)
class MergeRequest:
    """The folder of each shard, and the folder to join them in."""

    folders: tuple[Path, ...]
    out: Path | None = None


@dataclass(frozen=True)
class MergeResult:
    """The merged run, and a sentence for each shard that is missing, unfinished or left out."""

    run: Saved
    problems: list[str]


def merge(request: MergeRequest, session: Session) -> MergeResult:
    """Copies the records and files of the shards that belong together into a new folder."""
    shards = []
    for path in request.folders:
        if request.out and request.out.resolve() == path.resolve():
            raise InputError(f"--out: {path} is one of the shards; name a new folder")
        if (path / RESULTS).exists():
            shards.append(read_saved(path, session.listener.notice))
        else:  # a shard that never started is one of the merge's problems, not an error
            shards.append(Saved(path, read_info(path), []))
    merger = merging.merge(shards)
    records = [record for _, record in merger.records]
    with contextlib.closing(Folder(request.out)) as folder:
        for shard, record in merger.records:
            folder.copy_files(record, shard.folder)
        folder.write_info(merger.info)
        folder.replace(RESULTS, map(to_line, records))
    return MergeResult(Saved(folder.path, merger.info, records), merger.problems)
