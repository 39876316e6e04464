"""Writes the parts of an output folder that several commands have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..manifest.benchmarks import Benchmark
from ..reports import render
from ..reports.operators import with_operator_table
from ..requests.commands import LongRequest, to_data
from ..results.folder import COMPARISON, SUMMARY, Folder
from ..results.records import Measured, Record, to_line
from ..results.run_info import RunInfo
from ..results.saved import SavedComparison
from ..sides.revisions.git import head_commit


@dataclass(frozen=True)
class ComparisonResult:
    """The result of compare or diff."""

    saved: SavedComparison
    other_shards_can_answer: bool = False  # whether this is a shard, and others have cells to time
    head_is_incomplete: bool = False  # in a `diff`, whether the newer run lacks planned cells

    @property
    def folder(self) -> Path:
        return self.saved.folder


def save_summary(folder: Folder, saved: SavedComparison) -> None:
    """Writes the Markdown summary for a pull request."""
    folder.replace(SUMMARY, [render.markdown(saved)])


def save_comparison(folder: Folder, saved: SavedComparison) -> None:
    """Writes a comparison that is made from saved results."""
    folder.write_info(saved.info)
    folder.replace(COMPARISON, map(to_line, saved.comparisons))
    save_summary(folder, saved)


def describe_start(request: LongRequest, benchmarks: Sequence[Benchmark] = ()) -> RunInfo:
    """Returns what run.json says about a command that starts now, in the current folder."""
    info = RunInfo.starting_now(request.to_words(), head_commit(Path.cwd()), benchmarks)
    return replace(info, request=to_data(request))


def save_files(folder: Folder, name: str, result: Measured) -> Record:
    """Saves a cell's log, profile and code. Returns its record, which now points at the log."""
    return folder.save_files(name, with_operator_table(result))
