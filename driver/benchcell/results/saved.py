"""Reads an output folder back, as one of the kinds of result that a command saves."""

from __future__ import annotations

import functools
import shlex
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ..cells import CODE
from ..errors import InputError
from ..requests.commands import RunRequest
from ..units import count_text
from .bisects import Bisect, read_bisect
from .comparisons import Comparison
from .fastest import Fastest, read_fastest
from .folder import BISECT, COMPARISON, RESULTS, RUN, files_of
from .narrowed import Narrowed, read_narrowed
from .reading import read_comparisons, read_records, refuse
from .records import Record
from .run_info import RunInfo, absent_shards, planned_ids, read_info

_LOG_BYTES = 6000


@dataclass(frozen=True)
class _Folder:
    """What every kind of output folder has."""

    folder: Path
    info: RunInfo
    _: KW_ONLY
    parent: Path | None = None  # the folder of runs in which it was found, if it was not named
    lost_shards: str | None = None  # says which are absent, if it was read with its job's others
    damage: tuple[str, ...] = ()  # what could not be read, if it was read among other folders
    has_samples: bool = True  # False if they were dropped, to make room for many folders
    program: Sequence[str] = ("benchcell",)  # how the reader starts benchcell

    @property
    def lines(self) -> Sequence[Record | Comparison]:
        """The result of each cell."""
        return ()

    @property
    def header(self) -> list[str]:
        """The lines that every report of this folder shows."""
        lines = list(self.info.header or ())
        if self.info.shard and self.info.shard.header_line not in lines:
            lines.append(self.info.shard.header_line)
        gaps = (self._damage_text, self._unfinished, self.lost_shards)
        return lines + [f"Incomplete: {gap}" for gap in gaps if gap]

    @functools.cached_property
    def missing(self) -> list[str]:
        """The ids of the cells that were planned, and have no record or verdict."""
        finished = {line.id for line in self.lines}
        return [cell_id for cell_id in planned_ids(self.info) if cell_id not in finished]

    @property
    def _damage_text(self) -> str | None:
        more = f" (and {count_text(len(self.damage) - 1, 'more line')})" * (len(self.damage) > 1)
        return self.damage[0] + more if self.damage else None

    @property
    def _unfinished(self) -> str | None:
        return None

    @property
    def gap(self) -> str | None:
        """Says how the folder is incomplete, or returns None if it is complete."""
        if self.damage:
            return f"damaged: {self._damage_text}"
        if self.missing:
            return gap_text(len(self.lines), len(self.missing))
        shards = absent_shards(self.info)
        lack = f"it lacks {count_text(shards, 'shard')}" if shards else self.lost_shards
        return f"incomplete: {why}" if (why := self._unfinished or lack) else None

    @property
    def gap_or_shard(self) -> str | None:
        """Says why the folder is not a whole result, for the formats that have no header."""
        shard = self.info.shard
        return self.gap or (f"only shard {shard}" if shard and shard.count > 1 else None)

    def rerun(self, *cell_ids: str, **changes: Any) -> str:
        """Returns the shell command that measures some cells again."""
        request = self.info.saved_request() or RunRequest(targets=("TARGET",))
        return shlex.join([*self.program, *request.repeated(cells=cell_ids, **changes).to_words()])

    def read(self, path: Path) -> bytes:
        """Returns a saved file, but nothing from outside the folder: reports get published."""
        is_inside = path.resolve().is_relative_to(self.folder.resolve())
        return path.read_bytes() if is_inside and path.is_file() else b""

    def log_end(self, record: Record) -> str:
        """Returns the end of a cell's log, or nothing if the cell itself printed nothing."""
        log = self.read(self.folder / (record.log or ""))
        lines = log[-_LOG_BYTES:].decode(errors="replace").splitlines()
        return "" if all(line.startswith("[benchcell]") for line in lines) else "\n".join(lines)


@dataclass(frozen=True)
class _WithRecords(_Folder):
    records: Sequence[Record] = ()

    @property
    def lines(self) -> Sequence[Record]:
        return self.records


class SavedRun(_WithRecords):
    """What `run` saved."""


@dataclass(frozen=True)
class SavedNarrow(SavedRun):
    """What `narrow` saved: a run, and what it found for the cells that have a fault."""

    narrowed: Sequence[Narrowed] = ()


class SavedNothing(_WithRecords):
    """A folder among results that holds none, as a job that never started leaves it."""


@dataclass(frozen=True)
class SavedFastest(_WithRecords):
    """What `fastest` saved: the record of each way that it tried, and what it found."""

    fastest: Sequence[Fastest] = ()

    @property
    def answers(self) -> list[Fastest]:
        """What it found, without any answer that names a way whose record is gone."""
        ways = {(record.group, record.fuser) for record in self.records}
        return [
            answer
            for answer in self.fastest
            for names in [(answer.fuser, answer.baseline_fuser, answer.lossless_fuser)]
            if all((answer.group, name) in ways for name in names if name)
        ]

    @property
    def _unfinished(self) -> str | None:
        done, cases = len(self.fastest), self.info.planned_cases or 0
        return (
            f"the search finished {done:,} of {count_text(cases, 'case')}" if done < cases else None
        )

    def code_of(self, record: Record) -> Path | None:
        """Returns the file that runs a model in this record's way."""
        return next(files_of(self.folder, CODE, record).glob("optimize.py"), None)


@dataclass(frozen=True)
class SavedComparison(_Folder):
    """What `compare` or `diff` saved."""

    comparisons: Sequence[Comparison]

    @property
    def lines(self) -> Sequence[Comparison]:
        return self.comparisons

    @property
    def in_turns(self) -> bool:
        """Whether the two sides are known to have taken turns."""
        return bool(self.info.in_turns)


@dataclass(frozen=True)
class SavedBisect(_Folder):
    """What `bisect` saved."""

    bisect: Bisect

    @property
    def _unfinished(self) -> str | None:
        return None if self.bisect.finished else "the bisect has not finished"


Saved = SavedRun | SavedFastest | SavedComparison | SavedBisect | SavedNothing
_Kind = TypeVar("_Kind", bound=_Folder)


def gap_text(finished: int, missing: int) -> str:
    """Says how many of the planned cells have no result."""
    cells = count_text(finished + missing, "cell")
    return f"incomplete: {missing:,} of {cells} {'has' if missing == 1 else 'have'} no result"


def read_saved(folder: Path, notice: Callable[[str], None]) -> Saved:
    """Reads the run, the comparison or the bisect in a folder. An incomplete one gets a notice."""
    return _with_notice(read_folder(folder, notice), notice)


def read_among_others(folder: Path, notice: Callable[[str], None]) -> Saved:
    """Does what `read_saved` does, but notes damage as a gap, so that the rest is reported."""
    damage: list[str] = []
    try:
        saved = read_folder(folder, notice, damage.append)
    except InputError as error:
        saved, damage = SavedNothing(folder, read_info(folder)), [str(error)]
    return _with_notice(replace(saved, damage=tuple(damage)), notice)


def without_samples(saved: Saved) -> Saved:
    """Drops the samples, which take most of the memory, and of which a history needs none."""

    before: dict[str, Any] = {}

    def bare(record: Record | None) -> Any:
        """A text or a dict that equals the previous record's, such as the machine, is shared."""
        for name, value in vars(record).items() if record else ():
            if (
                not (isinstance(value, (dict, str)) and before.get(name) == value)
                or name == "shape"
            ):
                before[name] = value
        return record and Record(**{**before, "processes": ()})

    if isinstance(saved, SavedComparison):
        lines = [replace(x, base=bare(x.base), head=bare(x.head)) for x in saved.comparisons]
        return replace(saved, comparisons=lines, has_samples=False)
    if isinstance(saved, SavedRun):
        return replace(saved, records=list(map(bare, saved.records)), has_samples=False)
    return saved


def with_samples(saved: Saved) -> Saved:
    """Reads a folder again, if its samples were dropped."""
    if saved.has_samples:
        return saved
    kept: dict[str, Any] = {
        name: getattr(saved, name) for name in ("parent", "lost_shards", "program")
    }
    return replace(read_among_others(saved.folder, lambda _: None), **kept)


def read_run(path: Path, notice: Callable[[str], None]) -> SavedRun:
    """Does what `read_saved` does, and accepts only a run: its folder, or a file of records."""
    records = read_records(path, notice)
    folder = path if path.is_dir() else path.parent
    info = read_info(folder, notice) if path.is_dir() or path.name == RESULTS else RunInfo()
    return _with_notice(SavedRun(folder, info, records), notice)


def read_folder(
    folder: Path, notice: Callable[[str], None], on_damage: Callable[[str], None] = refuse
) -> Saved:
    """Reads a folder, and leaves it to the caller to say whether it is complete."""
    if folder.is_file() and folder.name in (RESULTS, COMPARISON, BISECT, RUN):
        folder = folder.parent
    info = read_info(folder, notice)
    if (folder / RESULTS).exists():
        records, found = read_records(folder, notice, on_damage), read_fastest(folder, notice)
        if (narrowed := read_narrowed(folder, notice)) is not None:
            return SavedNarrow(folder, info, records, narrowed)
        if found is None and info.planned_cases is None:
            return SavedRun(folder, info, records)
        return SavedFastest(folder, info, records, found or ())
    if (folder / COMPARISON).exists():
        return SavedComparison(folder, info, read_comparisons(folder, notice, on_damage))
    if (folder / BISECT).exists():
        return SavedBisect(folder, info, read_bisect(folder)[0])
    if not folder.exists():
        raise InputError(f"there is no folder {folder}; name a run's folder")
    raise InputError(f"{folder} holds no {RESULTS}, {COMPARISON} or {BISECT}; name a run's folder")


def _with_notice(saved: _Kind, notice: Callable[[str], None]) -> _Kind:
    if saved.gap:
        example = f", such as {saved.missing[0]}" if saved.missing and not saved.damage else ""
        notice(f"{saved.folder} is {saved.gap}{example}")
    return saved
