"""Reads an output folder back: a run, a comparison or a bisect."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..units import count_text
from .bisects import Bisect, read_bisect
from .comparisons import Comparison
from .fastest import Fastest, read_fastest
from .folder import BISECT, COMPARISON, RESULTS, RUN
from .planned import absent_shards, planned_ids
from .reading import read_comparisons, read_records
from .records import Record
from .run_info import RunInfo, read_info

_LOG_BYTES = 6000


@dataclass(frozen=True)
class Saved:
    """Everything that one output folder holds."""

    folder: Path
    info: RunInfo
    records: list[Record]
    comparisons: list[Comparison] | None = None  # None for a run or a bisect
    bisect: Bisect | None = None
    fastest: list[Fastest] | None = None  # only for a run that `fastest` saved
    parent: Path | None = None  # the folder of runs in which it was found, if it was not named
    is_empty: bool = False  # it lies among runs, and holds no results
    lost_shards: str | None = None  # says which are absent, if it was read with its job's others
    damage: tuple[str, ...] = ()  # what could not be read, if it was read among other folders

    @property
    def header(self) -> list[str]:
        """The lines that every report of this folder shows."""
        lines = list(self.info.header or ())
        if self.info.shard and self.info.shard.header_line not in lines:
            lines.append(self.info.shard.header_line)
        if self.lost_shards:
            lines.append(f"Incomplete: {self.lost_shards}")
        return lines

    @property
    def in_turns(self) -> bool:
        """Whether this is a comparison whose two sides are known to have taken turns."""
        return bool(self.info.in_turns)

    @functools.cached_property
    def missing(self) -> list[str]:
        """The ids of the cells that were planned, and have no record or verdict."""
        finished = {record.id for record in self.records}
        finished |= {line.id for line in self.comparisons or ()}
        return [cell_id for cell_id in planned_ids(self.info) if cell_id not in finished]

    @property
    def answers(self) -> list[Fastest]:
        """What `fastest` found, without any answer that names a way whose record is gone."""
        ways = {(record.group, record.fuser) for record in self.records}
        return [
            answer
            for answer in self.fastest or ()
            for names in [(answer.fuser, answer.baseline_fuser, answer.lossless_fuser)]
            if all((answer.group, name) in ways for name in names if name)
        ]

    @property
    def gap(self) -> str | None:
        """Says how the folder is incomplete, or returns None if it is complete."""
        if self.bisect:
            return None if self.bisect.finished else "incomplete: the bisect has not finished"
        if self.damage:
            more = f" (and {len(self.damage) - 1:,} more lines)" if self.damage[1:] else ""
            return f"damaged: {self.damage[0]}{more}"
        if self.missing:
            return gap_text(len(self.records) + len(self.comparisons or ()), len(self.missing))
        if (answered := len(self.fastest or ())) < (cases := self.info.planned_cases or 0):
            return f"incomplete: the search finished {answered:,} of {count_text(cases, 'case')}"
        if absent := absent_shards(self.info):
            return f"incomplete: it lacks {count_text(absent, 'shard')}"
        return f"incomplete: {self.lost_shards}" if self.lost_shards else None

    @property
    def gap_or_shard(self) -> str | None:
        """Says why the folder is not a whole result, for the formats that have no header."""
        shard = self.info.shard
        return self.gap or (f"only shard {shard}" if shard and shard.count > 1 else None)

    def rerun(self, cell_id: str) -> str:
        """Returns the shell command that runs one cell again."""
        return rerun_command(self.info.rerun or ("benchcell", "run", "TARGET"), cell_id)

    def log_end(self, record: Record) -> str:
        """Returns the end of a cell's log, or nothing if the cell itself printed nothing.

        A path that leads out of the folder is not followed, since reports get published.
        """
        path = (self.folder / (record.log or "")).resolve()
        if not path.is_relative_to(self.folder.resolve()) or not path.is_file():
            return ""
        lines = path.read_bytes()[-_LOG_BYTES:].decode(errors="replace").splitlines()
        return "" if all(line.startswith("[benchcell]") for line in lines) else "\n".join(lines)


def gap_text(finished: int, missing: int) -> str:
    """Says how many of the planned cells have no result."""
    cells = count_text(finished + missing, "cell")
    return f"incomplete: {missing:,} of {cells} {'has' if missing == 1 else 'have'} no result"


def rerun_command(words: Sequence[str], cell_id: str) -> str:
    """Adds the option that selects one cell to a command, and quotes it for a shell."""
    # As a word of its own, an id that starts with a dash would be read as an option.
    selection = [f"--cell={cell_id}"] if cell_id.startswith("-") else ["--cell", cell_id]
    return shlex.join([*words, *selection])


def read_saved(folder: Path, notice: Callable[[str], None]) -> Saved:
    """Reads the run, the comparison or the bisect in a folder. An incomplete one gets a notice."""
    return _with_notice(read_folder(folder, notice), notice)


def read_among_others(folder: Path, notice: Callable[[str], None]) -> Saved:
    """Does what `read_saved` does, but notes damage as a gap, so that the rest is reported."""
    try:
        return read_saved(folder, notice)
    except InputError as error:
        damage, info = [str(error)], read_info(folder)
    lines: list[str] = []
    saved = Saved(folder, info, [], is_empty=True)
    with contextlib.suppress(InputError):
        if (folder / RESULTS).exists():
            records = read_records(folder, notice, lines.append)
            saved = Saved(folder, info, records, fastest=read_fastest(folder, notice))
        elif (folder / COMPARISON).exists():
            saved = Saved(folder, info, [], read_comparisons(folder, notice, lines.append))
    return _with_notice(dataclasses.replace(saved, damage=tuple(lines or damage)), notice)


def read_run(path: Path, notice: Callable[[str], None]) -> Saved:
    """Does what `read_saved` does, and accepts only a run: its folder, or a file of records."""
    records = read_records(path, notice)
    folder = path if path.is_dir() else path.parent
    info = read_info(folder, notice) if path.is_dir() or path.name == RESULTS else RunInfo()
    return _with_notice(Saved(folder, info, records), notice)


def read_folder(folder: Path, notice: Callable[[str], None]) -> Saved:
    """Reads a folder, and leaves it to the caller to say whether it is complete."""
    if folder.is_file() and folder.name in (RESULTS, COMPARISON, BISECT, RUN):
        folder = folder.parent
    info = read_info(folder, notice)
    if (folder / RESULTS).exists():
        records = read_records(folder, notice)
        return Saved(folder, info, records, fastest=read_fastest(folder, notice))
    if (folder / COMPARISON).exists():
        return Saved(folder, info, [], read_comparisons(folder, notice))
    if (folder / BISECT).exists():
        return Saved(folder, info, [], bisect=read_bisect(folder)[0])
    if not folder.exists():
        raise InputError(f"there is no folder {folder}; name a run's folder")
    raise InputError(f"{folder} holds no {RESULTS}, {COMPARISON} or {BISECT}; name a run's folder")


def _with_notice(saved: Saved, notice: Callable[[str], None]) -> Saved:
    if saved.gap:
        example = f", such as {saved.missing[0]}" if saved.missing and not saved.damage else ""
        notice(f"{saved.folder} is {saved.gap}{example}")
    return saved
