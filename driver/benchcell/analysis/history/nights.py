"""Puts saved comparisons or runs in order, as nights. The shards of one job are one night."""

from __future__ import annotations

import dataclasses
import datetime
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ...results.comparisons import Comparison
from ...results.records import Record, machine_fact
from ...results.run_info import RunInfo, SavedSide
from ...results.saved import Saved, SavedComparison, SavedNothing
from ...results.upgrade import whole_hashes

_SHORT_HASH = 10
_Line = TypeVar("_Line", Record, Comparison)


@dataclass(frozen=True, kw_only=True)
class Version(SavedSide):
    """What a side ran. Two nights are linked if one's base equals the other's head."""

    committed: int | None = dataclasses.field(default=None, compare=False)
    torch: str | None = None  # only with `python`, whose packages may change under one path

    def __str__(self) -> str:
        commit = self.commit and self.commit[:_SHORT_HASH] + "+changes" * bool(self.uncommitted)
        python = self.python and (f"torch {self.torch}" if self.torch else self.python)
        return " ".join(filter(None, [commit, python, *self.requirements])) or "no commit"


@dataclass(frozen=True, eq=False)
class Night:
    """One job's results."""

    folders: Sequence[Saved]  # several only for shards that were not merged
    head: Version
    base: Version | None  # None for a run

    @property
    def name(self) -> str:
        return ", ".join(str(saved.folder) for saved in self.folders)

    @property
    def started(self) -> datetime.datetime | None:
        return start_of(self.folders[0])

    @functools.cached_property
    def comparisons(self) -> dict[str, Comparison]:
        return {line.id: line for line in _lines(self.folders, Comparison)}

    @functools.cached_property
    def records(self) -> dict[str, Record]:
        """The records of a run, or those of a comparison's head."""
        records = {record.id: record for record in _lines(self.folders, Record)}
        return records | {line.id: line.head for line in self.comparisons.values() if line.head}

    @functools.cached_property
    def missing(self) -> dict[str, None]:
        """The cells that were planned and have no result, in order."""
        planned = [cell for saved in self.folders for cell in saved.missing]
        planned += self.folders[0].info.thresholds or ()  # those of absent shards too
        return {c: None for c in planned if c not in self.records and c not in self.comparisons}

    @functools.cached_property
    def torch(self) -> str:
        return machine_fact(self.records.values(), "torch")

    @functools.cached_property
    def hardware(self) -> str:
        facts = (machine_fact(self.records.values(), key) for key in ("cpu", "accelerator"))
        return " with ".join(filter(None, facts))

    def has_failed(self, cell: str) -> bool:
        return cell in self.records and self.records[cell].status.failed

    def threshold(self, cell: str) -> float | None:
        return (self.folders[0].info.thresholds or {}).get(cell)


def _lines(folders: Sequence[Saved], kind: type[_Line]) -> list[_Line]:
    return [line for saved in folders for line in saved.lines if isinstance(line, kind)]


def start_of(saved: Saved) -> datetime.datetime | None:
    """Returns when a folder's job started. A time without a zone is taken as local."""
    try:
        started = datetime.datetime.fromisoformat((saved.info.started or "").replace("Z", "+00:00"))
        return started if started.tzinfo else started.astimezone()
    except (ValueError, OverflowError):
        return None


def by_start(saved: Sequence[Saved]) -> list[Saved]:
    """Returns the folders, oldest first. If one has no valid date, they stay in the order given."""
    starts = [start_of(folder) for folder in saved]
    if None in starts:
        return list(saved)
    return [saved[i] for i in sorted(range(len(saved)), key=lambda i: starts[i] or 0)]


def is_paired(saved: Saved) -> bool:
    """Whether a folder holds two sides that took turns, and is not that of `compare --self`."""
    if not isinstance(saved, SavedComparison) or not saved.in_turns:
        return False
    return all(line.smallest_threshold is None for line in saved.comparisons)


def is_lost(saved: Saved) -> bool:
    """Whether a folder stands for a night that cannot be used: it has no results, or no sides."""
    has_no_sides = isinstance(saved, SavedComparison) and saved.info == RunInfo()
    return has_no_sides or isinstance(saved, SavedNothing)


def nights_of(saved: Sequence[Saved]) -> list[Night]:
    """Returns the nights of some runs, or of some comparisons, oldest first.

    Comparisons go by their heads' commit dates, so that an old commit can be measured later.
    """
    commits = [side.commit for one in saved for side in (one.info.base, one.info.head) if side]
    hashes = whole_hashes([*commits, *(one.info.git_commit for one in saved)])
    nights = [_night(folders, hashes) for folders in _jobs(by_start(saved))]
    if all(night.head.committed for night in nights):
        nights.sort(key=lambda night: night.head.committed or 0)
    return nights


def _jobs(saved: Sequence[Saved]) -> list[list[Saved]]:
    """Collects the shards of each job, and leaves out those whose merged folder is here too."""
    merged = {(s.shard, s.started) for folder in saved for s in folder.info.shards or ()}
    jobs: list[list[Saved]] = []
    open_jobs: dict[object, dict[int, list[Saved]]] = {}
    for folder in saved:
        if (shard := folder.info.shard) is None:
            jobs.append([folder])
        elif (str(shard), folder.info.started) not in merged:
            job_of = open_jobs.setdefault((shard.plan, shard.count, folder.info.git_commit), {})
            if not job_of or shard.index in job_of:
                job_of.clear()
                jobs.append([])
            job_of[shard.index] = next(iter(job_of.values()), jobs[-1])
            job_of[shard.index].append(folder)
    return jobs


def absent_shards(saved: Sequence[Saved]) -> Iterator[tuple[list[Saved], list[str]]]:
    """Yields the folders of each job that lacks shards, and those shards, as in `2/3`."""
    for folders in _jobs(by_start(saved)):
        if shards := [folder.info.shard for folder in folders if folder.info.shard]:
            count, found = shards[0].count, {shard.index for shard in shards}
            if absent := [f"{i}/{count}" for i in range(1, count + 1) if i not in found]:
                yield folders, absent


def _night(folders: Sequence[Saved], whole_hashes: Mapping[str, str]) -> Night:
    def version(side: SavedSide, records: Iterable[Record | None]) -> Version:
        torch = machine_fact(records, "torch") or None if side.python else None
        whole = dataclasses.replace(side, commit=whole_hashes.get(side.commit or ""))
        return Version(**vars(whole), torch=torch)

    info, lines = folders[0].info, _lines(folders, Comparison)
    if not isinstance(folders[0], SavedComparison):
        return Night(folders, Version(commit=info.git_commit), None)
    base, head = info.base or SavedSide(), info.head or SavedSide(commit=info.git_commit)
    heads, bases = (line.head for line in lines), (line.base for line in lines)
    return Night(folders, version(head, heads), version(base, bases))


def dates_of(nights: Sequence[Night]) -> list[str]:
    """Names each night by its own date, with the time or the folder where that is not enough."""
    starts = [night.started for night in nights]
    zone = " %z" if len({start.utcoffset() for start in starts if start}) > 1 else ""
    names = [
        f"{start:%Y-%m-%d %H:%M} ({night.name})" if start else night.name
        for start, night in zip(starts, nights)
    ]
    for pattern in (f"%Y-%m-%d %H:%M:%S{zone}", f"%Y-%m-%d %H:%M{zone}", "%Y-%m-%d"):
        texts = [start.strftime(pattern) if start else "" for start in starts]
        counts = Counter(texts)
        names = [text if text and counts[text] == 1 else name for text, name in zip(texts, names)]
    return names
