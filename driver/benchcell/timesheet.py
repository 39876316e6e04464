"""Says what is being worked on, and adds up the wall time by the kind of work."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from benchcell_child.contract.outcomes import Phase, Word


class Stage(Word):
    """A kind of work, as the user is told about it. docs/commands.md says what each includes."""

    STARTING = "starting"
    BUILDING = "building"
    COMPILING = "compiling"
    CHECKING = "checking"
    TIMING = "timing"


_STAGES = {
    Phase.START: Stage.STARTING,
    Phase.BUILD: Stage.BUILDING,
    Phase.COMPILE: Stage.COMPILING,
    Phase.CHECK: Stage.CHECKING,
    Phase.WARMUP: Stage.TIMING,
    Phase.MEASURE: Stage.TIMING,
}


@dataclass(frozen=True)
class Activity:
    """What one job is doing now."""

    subject: str  # a cell's id, or the name of a source tree
    stage: Stage

    @staticmethod
    def of(subject: str, phase: Phase) -> Activity:
        return Activity(subject, _STAGES[phase])


class Timesheet:
    """Gives every moment since its creation to a stage, so the stages add up to the wall time.

    While other processes do the work, their own timesheets say how to divide the wait for them.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._entered_at = clock, clock()
        self._stage: Stage | None = Stage.STARTING  # None while other processes do the work
        self._spent_s: dict[Stage | None, float] = dict.fromkeys([*Stage, None], 0.0)
        self._others_s = dict.fromkeys(Stage, 0.0)

    def enter(self, stage: Stage | None) -> None:
        """Counts the time from now on as `stage`, or for None as a wait for other processes."""
        now = self._clock()
        self._spent_s[self._stage] += now - self._entered_at
        self._stage, self._entered_at = stage, now

    def add_work_of_others(self, seconds: Mapping[Stage, float]) -> None:
        """Notes how another process spent its time on work that this one waited for."""
        for stage, spent_s in seconds.items():
            self._others_s[stage] += spent_s

    def seconds(self) -> dict[Stage, float]:
        """Returns the wall time so far, by stage."""
        self.enter(self._stage)
        weights = self._others_s if any(self._others_s.values()) else {Stage.STARTING: 1.0}
        scale = self._spent_s[None] / sum(weights.values())
        return {stage: self._spent_s[stage] + scale * weights.get(stage, 0) for stage in Stage}
