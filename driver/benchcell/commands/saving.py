"""Writes the parts of an output folder that several commands have in common."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..manifest.benchmarks import Benchmark
from ..reports import render
from ..reports.operators import with_operator_table
from ..requests.commands import LongRequest
from ..requests.saved import to_data
from ..results.comparisons import Comparison
from ..results.folder import Folder
from ..results.records import Measured, Record
from ..results.run_info import RunInfo
from ..results.saved import SavedComparison
from ..sides.revisions.git import head_commit

SUMMARY = "summary.md"


@dataclass(frozen=True)
class ComparisonResult:
    """The result of compare or diff."""

    folder: Path
    header: tuple[str, ...]  # the lines that name the two sides
    comparisons: list[Comparison]
    in_turns: bool  # whether the sides were timed in turns; two saved runs were not
    other_shards_can_answer: bool = False  # whether this is a shard, and others have cells to time
    planned: tuple[str, ...] = ()  # the ids of its cells, with those that have no verdict
    rerun: tuple[str, ...] = ()  # the command that repeats it, if the sides took turns
    head_is_incomplete: bool = False  # in a `diff`, whether the newer run lacks planned cells

    @property
    def saved(self) -> SavedComparison:
        info = RunInfo(
            header=self.header, in_turns=self.in_turns, planned=self.planned, rerun=self.rerun
        )
        return SavedComparison(self.folder, info, self.comparisons)

    def summary(self) -> str:
        """Returns the Markdown summary for a pull request."""
        return render.markdown(self.saved)


def describe_start(request: LongRequest, benchmarks: Sequence[Benchmark] = ()) -> RunInfo:
    """Returns what run.json says about a command that starts now, in the current folder."""
    info = RunInfo.starting_now(request.to_words(), head_commit(Path.cwd()), benchmarks)
    rerun = ("benchcell", *request.repeated().to_words())
    return replace(info, request=to_data(request), rerun=rerun)


def save_files(folder: Folder, name: str, result: Measured) -> Record:
    """Saves a cell's log, profile and code. Returns its record, which now points at the log."""
    return folder.save_files(name, with_operator_table(result))
