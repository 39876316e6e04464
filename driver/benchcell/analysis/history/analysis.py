"""Builds the history of some folders: one for their comparisons, and one for their runs."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ...results.saved import Saved, SavedRun
from . import changes, series, tracks
from .changes import Change, Kind
from .gaps import Gap, Gaps
from .nights import Night, dates_of, is_lost, is_paired, nights_of
from .series import Series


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
        moves = [c for c in changes if c.kind in (Kind.STEP, Kind.CREEP)]
        return [
            loss
            for loss in moves
            if loss.is_worse
            and sum(c.size for c in moves if c.track is loss.track and c.night >= loss.night)
            / loss.size
            > 0.5
        ]


def histories(saved: Sequence[Saved]) -> list[History]:
    """Returns the history of the comparisons and that of the runs, where there is one.

    That takes two nights, or one beside a job whose results are lost.
    """
    lost = list(filter(is_lost, saved))
    runs = [one for one in saved if isinstance(one, SavedRun)]
    both = (nights_of(list(filter(is_paired, saved))), nights_of(runs))
    return [_history(nights, lost) for nights in both if len(nights) >= (1 if lost else 2)]


def _cells_of(nights: Sequence[Night]) -> list[str]:
    """Returns every cell, in the order of the last night that has it."""
    cells = (
        c for night in nights[::-1] for c in (*night.comparisons, *night.records, *night.missing)
    )
    return list(dict.fromkeys(cells))


def _history(nights: list[Night], lost: Sequence[Saved]) -> History:
    cells, found = _cells_of(nights), []
    by_cell: dict[str, list[Series]] = {cell: [] for cell in cells}
    for track in tracks.OF_COMPARISONS if nights[0].base else tracks.OF_RUNS:
        for one in series.fitted(track, nights, series.read(track, nights, cells)):
            by_cell[one.cell].append(one)
            found += [] if track is tracks.TIME else changes.changes_of(one, nights)
    found = [_with_circumstances(c, nights, by_cell) for c in changes.without_echoes(found)]
    starts = {cell: [c.nights[0] for c in own[0].chains] for cell, own in by_cell.items() if own}
    gaps = Gaps(nights, dates := dates_of(nights))
    lacking = [*gaps.of_nights(lost), *gaps.of_links(starts), *gaps.of_cells(cells)]
    return History(nights, dates, by_cell, sorted(found, key=_rank), lacking, list(gaps.notes()))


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
    return kind, not change.is_worse, change.night, -abs(change.size)
