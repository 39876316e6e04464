"""Builds the history of some folders: one for their comparisons, and one for their runs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ...results.saved import Saved
from . import changes, series, tracks
from .changes import Change, Kind
from .gaps import Gap, Gaps, lost_nights
from .nights import Night, dates_of, is_lost, is_paired, is_run, nights_of
from .series import Series

_MOST_EMPTY_SLOTS = 7  # in a row


@dataclass(frozen=True)
class History:
    """What some nights show, and what they lack."""

    nights: list[Night]
    dates: list[str]  # a distinct name for each night
    series: dict[str, list[Series]]  # by cell; none for a cell that never has a number
    changes: list[Change]  # the steps first, and of those the worst
    gaps: list[Gap]
    notes: list[str]

    @property
    def is_paired(self) -> bool:
        """Whether the nights are comparisons, and not runs."""
        return self.nights[0].base is not None

    @functools.cached_property
    def changes_by_cell(self) -> dict[str, list[Change]]:
        by_cell: dict[str, list[Change]] = {}
        for change in self.changes:
            by_cell.setdefault(change.cell, []).append(change)
        return by_cell

    def lasting_losses(self, cell: str) -> list[Change]:
        """Returns a cell's steps and creep for the worse, unless later ones made up for them."""
        changes = self.changes_by_cell.get(cell, [])
        moves = [c for c in changes if c.kind in (Kind.STEP, Kind.CREEP) and not c.track.is_advice]
        return [
            loss
            for loss in moves
            if loss.is_worse
            and sum(c.size for c in moves if c.track is loss.track and c.night >= loss.night)
            / loss.size
            > 0.5
        ]

    @functools.cached_property
    def slots(self) -> list[int | None]:
        """The places along a chart: each night's index, and None for a night that is missing."""
        lost_before = {night: count for count, _, night in lost_nights(self.nights)}
        slots: list[int | None] = []
        for night in range(len(self.nights)):
            slots += [None] * min(lost_before.get(night, 0), _MOST_EMPTY_SLOTS) + [night]
        return slots


def nights_by_kind(saved: Sequence[Saved]) -> list[list[Night]]:
    """Returns the nights of the comparisons and those of the runs, if they make a history.

    That takes two nights, or one beside a job that saved nothing.
    """
    fewest = 1 if any(map(is_lost, saved)) else 2
    both = (nights_of(list(filter(is_kind, saved))) for is_kind in (is_paired, is_run))
    return [nights for nights in both if len(nights) >= fewest]


def histories(saved: Sequence[Saved]) -> list[History]:
    """Returns the history of the comparisons and that of the runs, where there is one."""
    empty = list(filter(is_lost, saved))
    return [_history(nights, empty) for nights in nights_by_kind(saved)]


def _cells_of(nights: Sequence[Night]) -> list[str]:
    """Returns every cell, in the order of the last night that has it."""
    cells = (
        c for night in nights[::-1] for c in (*night.comparisons, *night.records, *night.missing)
    )
    return list(dict.fromkeys(cells))


def gaps_of(nights: Sequence[Night], empty: Sequence[Saved]) -> list[Gap]:
    """Returns what the nights lack. `empty` are the folders among them without results."""
    cells, starts = _cells_of(nights), {}
    for track in (tracks.TIME_RATIO,) if nights[0].base else (tracks.TIME, tracks.SPEEDUP):
        for cell, readings in series.read(track, nights, cells).items():
            starts[cell] = series.chain_starts(nights, readings)
    gaps = Gaps(nights, dates_of(nights))
    return [*gaps.of_nights(empty), *gaps.of_links(starts), *gaps.of_cells(cells)]


def _history(nights: list[Night], empty: Sequence[Saved]) -> History:
    cells, found = _cells_of(nights), []
    by_cell: dict[str, list[Series]] = {cell: [] for cell in cells}
    drift: dict[int, float] = {}
    for track in tracks.OF_COMPARISONS if nights[0].base else tracks.OF_RUNS:
        readings = series.read(track, nights, cells)
        fitted = series.fitted(track, nights, readings)
        for one in fitted:
            by_cell[one.cell].append(one)
        if track.is_advice:
            drift = series.machine_drift(readings, len(nights))
            relative = series.fitted(track, nights, series.without_drift(readings, drift))
            found += changes.advice(_changes(fitted, nights), _changes(relative, nights), drift)
        else:
            found += _changes(fitted, nights)
    found = [changes.with_baseline_blamed(c, nights, drift) for c in changes.without_echoes(found)]

    dates = dates_of(nights)
    return History(
        nights,
        dates,
        by_cell,
        sorted((_with_circumstances(change, nights, by_cell) for change in found), key=_rank),
        gaps_of(nights, empty),
        list(Gaps(nights, dates).notes()),
    )


def _changes(fitted: Sequence[Series], nights: Sequence[Night]) -> list[Change]:
    return [change for one in fitted for change in changes.changes_of(one, nights)]


def _with_circumstances(
    change: Change, nights: Sequence[Night], by_cell: dict[str, list[Series]]
) -> Change:
    own = next(one for one in by_cell[change.cell] if one.track is change.track)
    # A base that is the night before sees each step only once, so no later night could confirm it.
    can_confirm = change.night > 0 and nights[change.night].base == nights[change.night - 1].base
    is_unconfirmed = can_confirm and change.night == max(own.readings) and not own.track.is_count
    return changes.with_circumstances(change, nights, is_unconfirmed)


def _rank(change: Change) -> tuple[object, ...]:
    kind = list(Kind).index(change.kind)
    return kind, change.track.is_advice, not change.is_worse, change.night, -abs(change.size)
