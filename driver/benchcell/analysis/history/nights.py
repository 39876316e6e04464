"""Puts saved comparisons or runs in order, as nights. The shards of one job are one night."""

from __future__ import annotations

import dataclasses
import datetime
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ...results.comparisons import Comparison
from ...results.records import Record
from ...results.run_info import RunInfo
from ...results.saved import Saved
from ...results.sides import SavedSide

_SHORT_HASH = 10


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
        return {line.id: line for saved in self.folders for line in saved.comparisons or ()}

    @functools.cached_property
    def records(self) -> dict[str, Record]:
        """The records of a run, or those of a comparison's head."""
        records = {record.id: record for saved in self.folders for record in saved.records}
        return records | {line.id: line.head for line in self.comparisons.values() if line.head}

    @functools.cached_property
    def missing(self) -> dict[str, None]:
        """The cells that were planned and have no result, in order."""
        planned = [cell for saved in self.folders for cell in saved.missing]
        planned += self.folders[0].info.thresholds or ()  # those of absent shards too
        return {c: None for c in planned if c not in self.records and c not in self.comparisons}

    @functools.cached_property
    def torch(self) -> str:
        return _fact(self.records.values(), "torch")

    @functools.cached_property
    def hardware(self) -> str:
        facts = (_fact(self.records.values(), key) for key in ("cpu", "accelerator"))
        return " with ".join(filter(None, facts))

    def threshold(self, cell: str) -> float | None:
        return (self.folders[0].info.thresholds or {}).get(cell)


def _fact(records: Iterable[Record | None], key: str) -> str:
    values = {record.machine.get(key) for record in records if record and record.machine}
    return ", ".join(sorted(str(value) for value in values if value))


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


def is_run(saved: Saved) -> bool:
    """Whether a folder holds a run, other than one of `fastest`, which chooses its own cells."""
    has_records = saved.comparisons is None and not saved.bisect and not saved.is_empty
    return has_records and saved.fastest is None


def is_paired(saved: Saved) -> bool:
    """Whether a folder holds two sides that took turns, and is not that of `compare --self`."""
    lines = saved.comparisons
    if lines is None or any(line.smallest_threshold is not None for line in lines):
        return False
    return saved.in_turns


def is_lost(saved: Saved) -> bool:
    """Whether a folder stands for a night that cannot be used: it has no results, or no sides."""
    return saved.is_empty or (saved.comparisons is not None and saved.info == RunInfo())


def nights_of(saved: Sequence[Saved]) -> list[Night]:
    """Returns the nights of some runs, or of some comparisons, oldest first.

    Comparisons go by their heads' commit dates, so that an old commit can be measured later.
    """
    nights = _with_whole_hashes([_night(folders) for folders in _jobs(by_start(saved))])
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


def _night(folders: Sequence[Saved]) -> Night:
    info = folders[0].info
    if folders[0].comparisons is None:
        return Night(folders, Version(commit=info.git_commit), None)
    base, head = info.base or SavedSide(), info.head or SavedSide(commit=info.git_commit)
    lines = [line for saved in folders for line in saved.comparisons or ()]
    return Night(
        folders,
        head=_version(head, (line.head for line in lines)),
        base=_version(base, (line.base for line in lines)),
    )


def _version(side: SavedSide, records: Iterable[Record | None]) -> Version:
    return Version(**vars(side), torch=_fact(records, "torch") or None if side.python else None)


def _with_whole_hashes(nights: Sequence[Night]) -> list[Night]:
    """Gives each commit one spelling. The first release saved only the start of some hashes."""
    versions = [version for night in nights for version in (night.base, night.head) if version]
    commits = sorted({v.commit for v in versions if v.commit}, key=len, reverse=True)

    def whole(version: Version) -> Version:
        if version.commit is None:
            return version
        commit = next(commit for commit in commits if commit.startswith(version.commit))
        return dataclasses.replace(version, commit=commit)

    return [Night(n.folders, whole(n.head), n.base and whole(n.base)) for n in nights]


def dates_of(nights: Sequence[Night]) -> list[str]:
    """Names each night by its date, with the time or the folder where that is not enough.

    All are in the time zone of the last night, so that they read in the order in which they ran.
    """
    zone = next((night.started.tzinfo for night in reversed(nights) if night.started), None)
    starts = [night.started and night.started.astimezone(zone) for night in nights]
    names = [
        f"{start:%Y-%m-%d %H:%M} ({night.name})" if start else night.name
        for start, night in zip(starts, nights)
    ]
    for pattern in ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d"):
        texts = [start.strftime(pattern) if start else "" for start in starts]
        counts = Counter(texts)
        names = [text if text and counts[text] == 1 else name for text, name in zip(texts, names)]
    return names
