"""Says what a history lacks, and what else a reader must know about its nights."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ...results.comparisons import Verdict
from ...results.records import Status, is_unchecked
from ...results.saved import Saved, SavedComparison
from ...units import count_text
from . import commands
from .nights import Night, Version

MISSING, NOT_RUN = "missing", "not run"
_MOST_NAMED = 4


@dataclass(frozen=True)
class Gap:
    """Something that was not measured, or that limits what the measurements show."""

    text: str
    command: str | None = None  # that looks into it, or fills it
    cells: tuple[str, ...] = ()


def state_of(night: Night, cell: str) -> str | None:
    """Says why a cell has no time on a night, or returns None if it has one."""
    line, record = night.comparisons.get(cell), night.records.get(cell)
    if line is None and record is None:
        return MISSING if cell in night.missing else NOT_RUN
    if record is None or (line and line.verdict is Verdict.REMOVED):
        return "removed from the head"
    if record.status is not Status.OK:
        return str(record.status)
    if line and not line.time_ratio:
        if line.verdict is Verdict.ADDED or line.base is None:
            return "not in the base"
        return f"{line.base.status} on the base"
    if not line and is_unchecked(record):
        return "unchecked"
    return None


def listed(names: Sequence[str]) -> str:
    """Names the first few, and counts the rest."""
    if len(names) <= _MOST_NAMED + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_MOST_NAMED])} and {len(names) - _MOST_NAMED:,} more"


class Gaps:
    """Finds the gaps of some nights. `dates` names each night."""

    def __init__(self, nights: Sequence[Night], dates: Sequence[str]) -> None:
        self._nights, self._dates = nights, dates

    def _stretches(self, indices: Iterable[int]) -> str:
        """Writes nights as `A to C, E`."""
        texts = []
        for _, run in itertools.groupby(enumerate(indices), key=lambda pair: pair[1] - pair[0]):
            first, *rest = (self._dates[i] for _, i in run)
            texts.append(f"{first} to {rest[-1]}" if rest else first)
        return ", ".join(texts)

    def of_nights(self, empty: Sequence[Saved]) -> Iterator[Gap]:
        """Yields the folders that could not be used, and lost shards."""
        for saved in empty:
            if saved.damage:
                yield Gap(f"{saved.folder} is {saved.gap}")
            elif isinstance(saved, SavedComparison):
                yield Gap(f"{saved.folder} has no readable run.json, so its sides are not known")
            else:
                yield Gap(f"{saved.folder} holds no results")
        for night, date in zip(self._nights, self._dates):
            shard = night.folders[0].info.shard
            if shard and len(night.folders) < shard.count:
                yield Gap(f"{date} has only {len(night.folders)} of its {shard.count} shards")
            yield from (
                Gap(f"{s.folder} is {s.gap}")
                for s in night.folders
                if s.damage or (s.gap and not s.missing)
            )
            if not night.records and not night.comparisons and not night.missing:
                yield Gap(f"{night.name} holds no results")
            if not night.started:
                yield Gap(f"{night.name} has no date, so the nights are in the order given")

    def of_cells(self, cells: Sequence[str]) -> Iterator[Gap]:
        """Yields a gap for the cells that lack a time for the same reason on the same nights."""
        alike: dict[tuple[str, tuple[int, ...]], list[str]] = {}
        for cell in cells:
            nights_in: dict[str, list[int]] = {}
            for i, night in enumerate(self._nights):
                if state := state_of(night, cell):
                    nights_in.setdefault(state, []).append(i)
            for state, indices in nights_in.items():
                alike.setdefault((state, tuple(indices)), []).append(cell)
        # What lasts until the last night comes first, and what was meant to be skipped last.
        for state, nights in sorted(alike, key=lambda key: (key[0] == "skipped", -key[1][-1])):
            yield self._of_alike_cells(alike[state, nights], state, nights)

    def _of_alike_cells(self, cells: Sequence[str], state: str, indices: Sequence[int]) -> Gap:
        when = "every night" if len(indices) == len(self._nights) else self._stretches(indices)
        who = cells[0] if len(cells) == 1 else f"{count_text(len(cells), 'cell')} ({listed(cells)})"
        text, command = f"{who}: {state} on {when}", None
        record = self._nights[indices[-1]].records.get(cells[0])
        if state == MISSING:
            if not any(s.damage for i in indices for s in self._nights[i].folders):
                text += "; the job did not finish"
        elif state == "not in the base" or state.endswith(" on the base"):
            text += "; it can be followed once the base is a commit where it works"
        elif record and record.status is not Status.OK:
            if len(cells) == 1 and record.reason:
                text += f" ({record.reason.splitlines()[0][:200]})"
            if record.status is not Status.SKIPPED:
                command = self._bisect_for_failure(cells[0], indices)
        return Gap(text, command, tuple(cells))

    def _bisect_for_failure(self, cell: str, indices: Sequence[int]) -> str | None:
        """Returns the search for where the cell's latest stretch of failures began."""
        good = next(
            (i for i in range(indices[-1], -1, -1) if not state_of(self._nights[i], cell)), None
        )
        if good is None:
            night = self._nights[indices[0]]
            line = night.comparisons.get(cell)
            if night.base and line and line.verdict is Verdict.BROKEN:
                return commands.bisect(night, night.base, night.head, cell, "broken")
            return None
        night = self._nights[next(i for i in indices if i > good)]
        return commands.bisect(night, self._nights[good].head, night.head, cell, "broken")

    def of_links(self, chain_starts: Mapping[str, Sequence[int]]) -> Iterator[Gap]:
        """Yields each place where a change would not show, since nothing links the two sides."""
        cells_at: dict[int, list[str]] = {}
        for cell, starts in chain_starts.items():
            for start in starts[1:]:
                cells_at.setdefault(start, []).append(cell)
        for i, cells in sorted(cells_at.items()):
            night, old_base, command = self._nights[i], self._nights[i - 1].base, None
            why = "it ran on another kind of machine, or with another baseline"
            if night.base and any(other.head == night.base for other in self._nights):
                why = f"the night that measured its base, {night.base}, has no time to chain"
            elif night.base and old_base:
                why = f"its base, {night.base}, is no other night's base or head"
                command = commands.link(night, old_base, night.base)
            whose = "" if len(cells) == len(chain_starts) else f" for {listed(cells)}"
            text = f"{self._dates[i]} is not linked to the nights before{whose}: {why}"
            yield Gap(f"{text}. A change just before it would not show", command, tuple(cells))

    def notes(self) -> Iterator[str]:
        """Yields what is unusual about the base and the nights' heads."""
        nights_of: dict[tuple[Version | None, Version], list[int]] = {}
        for i, night in enumerate(self._nights):
            nights_of.setdefault((night.base, night.head), []).append(i)
        for (_, head), indices in nights_of.items():
            if len(indices) > 1 and head != Version():
                when = self._stretches(indices)
                yield f"{head} was measured {len(indices)} times ({when}), and each counts."
        pairs = list(enumerate(itertools.pairwise(self._nights), 1))
        moves = [(i, before, after) for i, (before, after) in pairs if after.base != before.base]
        if len(moves) > 1 and all(after.base == before.head for _, before, after in moves):
            yield f"The base moved {len(moves)} times, each time to the night before's head."
        elif moves:
            places = [f"{after.base} on {self._dates[i]}" for i, _, after in moves]
            yield f"The base moved to {listed(places)}."
        if dirty := [i for i, night in enumerate(self._nights) if night.head.uncommitted]:
            yield f"The working tree had uncommitted changes on {self._stretches(dirty)}."
