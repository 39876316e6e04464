"""Measures a group. This is the only way in to the code that starts children."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from enum import IntEnum
from statistics import median

from benchcell_child.protocol import Message

from ..errors import MachineError
from ..plan.groups import Group, Member
from ..results.records import Measured
from ..supervision.keeper_link import KeeperLost
from ..supervision.launcher import Launcher
from ..supervision.log import Log
from ..supervision.process import Fault
from ..supervision.scratch import remove_tree
from . import statistics, stopping
from .extra_passes import extra_passes
from .outcome import record_of
from .output_check import check_outputs
from .priming import prime
from .replicate import Crowded, Replicate
from .tally import Tally, Timing

_KEEPER_RESTARTS = 20


class _Company(IntEnum):
    """How many of a group's children are alive at once."""

    ALL = 0
    BASELINE_PLUS_ONE = 1
    ALONE = 2


def measure_group(
    group: Group, launcher: Launcher, progress: Callable[[Member, str], None] = lambda *_: None
) -> list[Measured]:
    """One result for each member, in order, whatever its children do."""
    tallies = [Tally(member, launcher.new_folder()) for member in group.members]
    try:
        _Measurement(group, tallies, launcher, progress).run()
        return [
            Measured(
                record_of(tally, tallies[0], group.stopping, launcher),
                tally.log.text(),
                tally.timings[0].report["provenance"] if tally.timings else None,
                extra_passes(launcher, tally, group.extra_passes),
                None if tally.member.skip else launcher.build_of(tally.member.side),
                tally.sources,
            )
            for tally in tallies
        ]
    finally:
        for tally in tallies:
            remove_tree(tally.folder)


def build_of(member: Member, launcher: Launcher) -> Message | None:
    """The Python and torch that this member would run on, or None if they do not start."""
    if launcher.build_of(member.side) is None:
        launcher.make_room_for([member.side])
        with contextlib.suppress(Fault):
            launcher.end([launcher.child(member.side, [], member.cell.timeout_s, Log())])
    return launcher.build_of(member.side)


class _Measurement:
    def __init__(
        self,
        group: Group,
        tallies: list[Tally],
        launcher: Launcher,
        progress: Callable[[Member, str], None],
    ) -> None:
        self._group, self._tallies, self._launcher = group, tallies, launcher
        self._baseline = tallies[0]
        self._progress: Callable[[Tally, str], None] = lambda t, phase: progress(t.member, phase)
        self._company = _Company.ALL

    def run(self) -> None:
        self._surviving_the_keeper(self._set_up)
        self._replicate(self._tallies)
        check_outputs(self._launcher, self._tallies, self._progress)
        if self._group.stopping.quick:
            return
        for _ in range(statistics.FEWEST_REPLICATES - 1):
            last = time.monotonic()
            self._replicate(self._tallies)
        started, cost_s = time.monotonic(), time.monotonic() - last
        # Every cell brings its own budget, and an extra replicate is charged to those that need it.
        left_s = dict.fromkeys(self._tallies, self._group.stopping.budget_s)
        while wanting := self._wanting(left_s, cost_s):
            self._replicate([self._baseline, *wanting])
            cost_s = (time.monotonic() - started) / len(wanting)
            started = time.monotonic()
            for tally in wanting:
                left_s[tally] -= cost_s

    def _wanting(self, left_s: dict[Tally, float], cost_s: float) -> list[Tally]:
        return [
            tally
            for tally in self._tallies[1:]
            if self._baseline.sound and tally.sound and left_s[tally] >= cost_s
            if not stopping.is_enough(tally, self._baseline, self._group.stopping)
        ]

    def _set_up(self) -> None:
        self._launcher.make_room_for(member.side for member in self._group.members)
        for tally in self._tallies:
            if tally.sound:
                prime(self._launcher, tally, self._progress)

    def _surviving_the_keeper(self, work: Callable[[], None]) -> None:
        for _ in range(_KEEPER_RESTARTS + len(self._tallies)):
            try:
                return work()
            except KeeperLost:
                self._launcher.replace_keeper()
        raise MachineError("benchcell's keeper process keeps being killed")

    def _replicate(self, tallies: Sequence[Tally]) -> None:
        waiting = list(tallies)
        self._surviving_the_keeper(lambda: self._time_all(waiting))

    def _time_all(self, waiting: list[Tally]) -> None:
        """Empties `waiting`, in as few batches as fit."""
        alone_s = None  # the baseline's time in this replicate, when it had to run by itself
        while waiting := _keep_sound(waiting):
            batch = self._next_batch(waiting)
            try:
                timings = Replicate(self._launcher, batch, self._progress).run()
            except Crowded as crowded:
                self._thin_out(crowded.suspect, len(batch))
                continue
            waiting[:] = [tally for tally in waiting if tally not in batch]
            base = timings.get(self._baseline)
            alone_s = median(base.times) if base else alone_s
            for tally, timing in timings.items():
                tally.timings.append(timing)
                if tally is not self._baseline:
                    _add_ratio(tally, timing, base, alone_s)

    def _next_batch(self, waiting: list[Tally]) -> list[Tally]:
        if self._company is _Company.ALL:
            return list(waiting)
        if self._company is _Company.ALONE or not self._baseline.sound:
            return waiting[:1]
        return [self._baseline, *[t for t in waiting if t is not self._baseline][:1]]

    def _thin_out(self, suspect: Tally | None, together: int) -> None:
        if suspect is not None:
            # A cell is `oom` only when it does not fit alone, and then the others may still fit.
            Replicate(self._launcher, [suspect], self._progress).run()
            if not suspect.timings:
                remove_tree(suspect.cache)
            if not suspect.sound:
                return
        pairs_may_fit = suspect is not None and together > 2
        self._company = _Company.BASELINE_PLUS_ONE if pairs_may_fit else _Company.ALONE


def _keep_sound(waiting: list[Tally]) -> list[Tally]:
    waiting[:] = [tally for tally in waiting if tally.sound]
    return waiting


def _add_ratio(tally: Tally, timing: Timing, base: Timing | None, alone_s: float | None) -> None:
    if base is not None:
        tally.log_ratios.append(statistics.paired_log_ratio(base.times, timing.times))
    elif alone_s is not None:
        tally.log_ratios.append(math.log(alone_s / median(timing.times)))
        tally.warnings["not-interleaved"] = (
            "it does not fit beside its baseline, so they were timed one after the other, "
            "and drift of the machine is in the speed-up"
        )
