"""Measures a group. This is the only way in to the code that starts children."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from enum import IntEnum
from statistics import median

from benchcell_child.contract.channel import Message

from ..cells import Group, Member
from ..errors import MachineError
from ..processes.keeper_link import KeeperLost
from ..processes.launcher import Launcher
from ..processes.log import Log
from ..processes.process import Fault
from ..processes.scratch import remove_tree
from ..results.records import Measured
from ..statistics import ratios
from . import stopping
from .extra_passes import extra_passes
from .member_state import MemberState, Timing
from .outcome import record_of
from .output_check import check_outputs
from .priming import prime
from .replicate import DoesNotFit, Replicate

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
    states = [MemberState(member, launcher.new_folder()) for member in group.members]
    try:
        _Measurement(group, states, launcher, progress).run()
        return [
            Measured(
                record_of(state, states[0], group.stopping, launcher),
                state.log.text(),
                state.timings[0].report["provenance"] if state.timings else None,
                extra_passes(launcher, state, group.extra_passes),
                None if state.member.skip else launcher.build_of(state.member.side),
                state.sources,
            )
            for state in states
        ]
    finally:
        for state in states:
            remove_tree(state.folder)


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
        states: list[MemberState],
        launcher: Launcher,
        progress: Callable[[Member, str], None],
    ) -> None:
        self._group, self._tallies, self._launcher = group, states, launcher
        self._baseline = states[0]
        self._progress: Callable[[MemberState, str], None] = lambda t, phase: progress(
            t.member, phase
        )
        self._company = _Company.ALL

    def run(self) -> None:
        self._surviving_the_keeper(self._set_up)
        self._replicate(self._tallies)
        check_outputs(self._launcher, self._tallies, self._progress)
        if self._group.stopping.quick:
            return
        for _ in range(ratios.FEWEST_REPLICATES - 1):
            last = time.monotonic()
            self._replicate(self._tallies)
        started, cost_s = time.monotonic(), time.monotonic() - last
        # Every cell brings its own budget, and an extra replicate is charged to those that need it.
        left_s = dict.fromkeys(self._tallies, self._group.stopping.budget_s)
        while wanting := self._wanting(left_s, cost_s):
            self._replicate([self._baseline, *wanting])
            cost_s = (time.monotonic() - started) / len(wanting)
            started = time.monotonic()
            for state in wanting:
                left_s[state] -= cost_s

    def _wanting(self, left_s: dict[MemberState, float], cost_s: float) -> list[MemberState]:
        return [
            state
            for state in self._tallies[1:]
            if self._baseline.sound and state.sound and left_s[state] >= cost_s
            if not stopping.is_enough(state, self._baseline, self._group.stopping)
        ]

    def _set_up(self) -> None:
        self._launcher.make_room_for(member.side for member in self._group.members)
        for state in self._tallies:
            if state.sound:
                prime(self._launcher, state, self._progress)

    def _surviving_the_keeper(self, work: Callable[[], None]) -> None:
        for _ in range(_KEEPER_RESTARTS + len(self._tallies)):
            try:
                return work()
            except KeeperLost:
                self._launcher.replace_keeper()
        raise MachineError("benchcell's keeper process keeps being killed")

    def _replicate(self, states: Sequence[MemberState]) -> None:
        waiting = list(states)
        self._surviving_the_keeper(lambda: self._time_all(waiting))

    def _time_all(self, waiting: list[MemberState]) -> None:
        """Empties `waiting`, in as few batches as fit."""
        alone_s = None  # the baseline's time in this replicate, when it had to run by itself
        while waiting := _keep_sound(waiting):
            batch = self._next_batch(waiting)
            try:
                timings = Replicate(self._launcher, batch, self._progress).run()
            except DoesNotFit as crowded:
                self._thin_out(crowded.suspect, len(batch))
                continue
            waiting[:] = [state for state in waiting if state not in batch]
            base = timings.get(self._baseline)
            alone_s = median(base.times) if base else alone_s
            for state, timing in timings.items():
                state.timings.append(timing)
                if state is not self._baseline:
                    _add_ratio(state, timing, base, alone_s)

    def _next_batch(self, waiting: list[MemberState]) -> list[MemberState]:
        if self._company is _Company.ALL:
            return list(waiting)
        if self._company is _Company.ALONE or not self._baseline.sound:
            return waiting[:1]
        return [self._baseline, *[t for t in waiting if t is not self._baseline][:1]]

    def _thin_out(self, suspect: MemberState | None, together: int) -> None:
        if suspect is not None:
            # A cell is `oom` only when it does not fit alone, and then the others may still fit.
            Replicate(self._launcher, [suspect], self._progress).run()
            if not suspect.timings:
                remove_tree(suspect.cache)
            if not suspect.sound:
                return
        pairs_may_fit = suspect is not None and together > 2
        self._company = _Company.BASELINE_PLUS_ONE if pairs_may_fit else _Company.ALONE


def _keep_sound(waiting: list[MemberState]) -> list[MemberState]:
    waiting[:] = [state for state in waiting if state.sound]
    return waiting


def _add_ratio(
    state: MemberState, timing: Timing, base: Timing | None, alone_s: float | None
) -> None:
    if base is not None:
        state.log_ratios.append(ratios.paired_log_ratio(base.times, timing.times))
    elif alone_s is not None:
        state.log_ratios.append(math.log(alone_s / median(timing.times)))
        state.warnings["not-interleaved"] = (
            "it does not fit beside its baseline, so they were timed one after the other, "
            "and drift of the machine is in the speed-up"
        )
