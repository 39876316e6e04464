"""Turns the shifts that were fitted to a series into the changes that are worth reporting."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from benchcell_child.contract.outcomes import Word

from ..changepoints import Shift
from . import tracks
from .nights import Night, Version
from .series import Chain, Series
from .tracks import Track

_Z_95 = 1.96
_TOO_NOISY = "the nights before are too few or too noisy to show when it began"


class Kind(Word):
    """The shape of a change, in the order in which reports list them."""

    STEP = "step"
    CREEP = "creep"  # over many nights, none of which shows it
    BLIP = "blip"  # a step that the next night takes back
    OFFSET = "offset"  # a difference from the base that no step or creep accounts for


@dataclass(frozen=True, kw_only=True)
class Change:
    """How one track of one cell changed. Nights are given by their index."""

    kind: Kind
    cell: str
    track: Track
    size: float  # a log ratio, or the difference between two counts
    error: float
    night: int  # the first that shows a step, or the last of a creep
    since: int | None  # the last night without it; None if that is the base
    until: int  # the first night that surely has it; later than `night` if that is unsure
    good: Version
    bad: Version
    amounts: tuple[float, float] | None = None  # before and after, in the track's unit
    is_place_unsure: bool = False  # a step may lie on another night from `since` to `until`
    remarks: tuple[str, ...] = ()

    @property
    def ratio(self) -> float | None:
        return None if self.track.is_count else math.exp(self.size)

    @property
    def interval(self) -> tuple[float, float] | None:
        if self.track.is_count:
            return None
        half = min(_Z_95 * self.error, 50.0)
        return math.exp(self.size - half), math.exp(self.size + half)

    @property
    def is_worse(self) -> bool:
        return (self.size > 0) != self.track.higher_is_better

    def with_remark(self, remark: str) -> Change:
        return replace(self, remarks=(*self.remarks, remark))


def changes_of(series: Series, nights: Sequence[Night]) -> list[Change]:
    """Returns the changes that are large enough to matter."""
    readers = [_Reader(series, chain, nights) for chain in series.chains]
    return [change for reader in readers for change in list(reader.all()) or reader.unplaced()]


class _Reader:
    """Reads the changes off one chain's fit."""

    def __init__(self, series: Series, chain: Chain, nights: Sequence[Night]) -> None:
        self._series, self._chain, self._nights = series, chain, nights

    def all(self) -> Iterator[Change]:
        shifts = self._chain.fit.shifts
        if (first := self._chain.fit.first) and self._matters(first):
            yield from self._from_the_base(first)
        steps = [shift for shift in shifts if shift.is_step and self._matters(shift)]
        slow = [shift for shift in shifts if shift not in steps]
        while steps:
            step = steps.pop(0)
            back = next((s for s in [*steps[:1], *slow] if self._takes_back(step, s)), None)
            if back:
                (steps if back in steps else slow).remove(back)
            yield self._change(Kind.BLIP if back else Kind.STEP, step)
        for _, alike in itertools.groupby(slow, key=lambda shift: shift.size > 0):
            if self._matters(creep := _total(list(alike))):
                yield self._change(Kind.CREEP, creep)

    def unplaced(self) -> list[Change]:
        """Returns the last night's own difference from its base, if its interval shows one."""
        last = len(self._chain.nights) - 1
        index = self._chain.nights[last]
        night, reading = self._nights[index], self._series.readings[index]
        scatter = self._chain.fit.scatter
        shift = Shift(last, last, reading.value, math.hypot(reading.error, scatter), last, last)
        low, high = reading.interval or (0, math.inf)
        is_clear = not low <= 1 <= high and abs(reading.value) > 3 * scatter
        if night.base is None or not is_clear or not self._matters(shift):
            return []
        change = replace(self._change(Kind.OFFSET, shift), since=None, good=night.base)
        return [change.with_remark(_TOO_NOISY)]

    def _takes_back(self, step: Shift, other: Shift) -> bool:
        if not other.is_step or other.start != step.end:
            return False
        left = replace(step, size=step.size + other.size)
        is_chance = abs(left.size) < min(
            abs(step.size) / 2, 2 * math.hypot(step.error, other.error)
        )
        return step.size * other.size < 0 and (is_chance or not self._matters(left))

    def _amounts(self, shift: Shift) -> tuple[float, float] | None:
        """Returns the figure before and after, such that they agree with the shift's size."""
        reading = self._series.readings[self._chain.nights[shift.end]]
        if (after := reading.amount) is None:
            return None
        if self._series.track.is_count:
            return after - round(shift.size), after
        after *= math.exp(self._chain.fit.fitted[shift.end] - self._chain.fit.measured[shift.end])
        return after / math.exp(shift.size), after

    def _matters(self, shift: Shift) -> bool:
        track = self._series.track
        if (smallest := track.smallest) is None:
            return abs(shift.size) > 0.5
        night = self._nights[self._chain.nights[shift.end]]
        if track is tracks.TIME_RATIO and (threshold := night.threshold(self._series.cell)):
            smallest = min(smallest, threshold / 2)
        before, after = self._amounts(shift) or (0.0, math.inf)
        is_large = abs(shift.size) >= math.log1p(smallest)
        return is_large and abs(after - before) >= track.smallest_change

    def _change(self, kind: Kind, shift: Shift) -> Change:
        since, night, until = (
            self._chain.nights[n] for n in (shift.earliest, shift.end, shift.latest)
        )
        return Change(
            kind=kind,
            cell=self._series.cell,
            track=self._series.track,
            size=shift.size,
            error=shift.error,
            night=night,
            since=since,
            until=until,
            good=self._nights[since].head,
            bad=self._nights[until].head,
            amounts=self._amounts(shift),
            is_place_unsure=(shift.earliest, shift.latest) != (shift.start, shift.end),
        )

    def _from_the_base(self, shift: Shift) -> Iterator[Change]:
        """Yields a step if the base served only that night, and otherwise an offset."""
        night = self._nights[self._chain.nights[shift.end]]
        if (base := night.base) is None:
            return  # a run's first level is just a number
        is_fixed = any(other.base == base and other.head != night.head for other in self._nights)
        change = self._change(Kind.OFFSET if is_fixed else Kind.STEP, shift)
        if shift.end > 0:
            change = change.with_remark(_TOO_NOISY)
        elif is_fixed:
            change = change.with_remark("the first night with this base already shows it")
        yield replace(change, since=None, good=base)


def _total(shifts: Sequence[Shift]) -> Shift:
    start, end = min(shift.start for shift in shifts), max(shift.end for shift in shifts)
    size, error = sum(shift.size for shift in shifts), math.hypot(*(s.error for s in shifts))
    return Shift(start, end, size, error, start, end)


def without_echoes(changes: Sequence[Change]) -> list[Change]:
    """Leaves out changes in the mean and p99 that only follow one in the median time."""
    times: dict[str, list[Change]] = {}
    for change in changes:
        if change.track is tracks.TIME_RATIO:
            times.setdefault(change.cell, []).append(change)

    def is_echo(change: Change) -> bool:
        if change.track not in (tracks.MEAN, tracks.P99):
            return False
        same_nights = [time for time in times.get(change.cell, ()) if _overlap(time, change)]
        beyond = change.size - sum(time.size for time in same_nights)
        return abs(beyond) < max(math.log1p(change.track.smallest or 0), 3 * change.error)

    return [change for change in changes if not is_echo(change)]


def _overlap(one: Change, other: Change) -> bool:
    starts = (change.until - 1 if change.since is None else change.since for change in (one, other))
    return max(starts) < min(one.until, other.until)


def with_circumstances(change: Change, nights: Sequence[Night], is_unconfirmed: bool) -> Change:
    """Adds what else differs between the change's two ends, and may be its cause."""
    if change.kind is Kind.STEP and is_unconfirmed:
        change = change.with_remark("no later night confirms it yet")
    if change.since is None:
        return change
    before, after = nights[change.since], nights[change.until]
    if change.good == change.bad and change.good.commit:
        change = change.with_remark("both ends ran the same commit, so the cause lies elsewhere")
    elif change.good.uncommitted or change.bad.uncommitted:
        change = change.with_remark("the working tree had uncommitted changes")
    if before.torch != after.torch and not after.head.torch:
        change = change.with_remark(f"torch also changed, from {before.torch} to {after.torch}")
    if before.hardware != after.hardware:
        change = change.with_remark(
            f"the machine also changed, from {before.hardware} to {after.hardware}"
        )
    return change
