"""Takes the measurements for one cell, from a bisect's journal if they are saved there."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from benchcell_child.contract.outcomes import Allocator, Status

from ...cells import Group, Member, Stopping
from ...execute.session import Session
from ...metrics import TIME
from ...results.bisects import Purpose, Reading
from ...results.narrowed import Outcome
from ...results.records import Measured, is_unchecked
from ..bisecting.journal import Journal
from ..bisecting.questions import Question

EAGER = "eager"
# The attempts at a step: one replicate, at least three, and as `run` would measure it.
QUICK, BRIEF, FULL = 1, 2, 3
_BRIEF_EFFORT, _BRIEF_BUDGET = 0.6, 0.1


class OutOfTime(Exception):
    """The cell's share of --time-limit is spent."""


def briefly(stopping: Stopping) -> Stopping:
    return replace(stopping, effort=_BRIEF_EFFORT, budget_s=stopping.budget_s * _BRIEF_BUDGET)


def with_fuser(member: Member, name: str, **changes: Any) -> Member:
    """Returns the same cell under a changed fuser, with a compile cache of its own."""
    fuser = replace(member.cell.fuser, name=name, **changes)
    return member.with_cell(id=f"{member.cell.id} ({name})", fuser=fuser)


def under_steady(member: Member) -> Member:
    return replace(member, side=replace(member.side, allocator=Allocator.STEADY.value))


def with_backend(member: Member, name: str, use: str) -> Member:
    return with_fuser(member, name, use=use, options={}, compile_mode=None, prelude="")


@dataclass(frozen=True)
class Steps:
    """Each step has a name, and gives an outcome for each of some ways to compile."""

    session: Session
    journal: Journal
    stopping: Stopping
    deadline: float

    def taken(
        self, name: str, take: Callable[[], Mapping[str, Outcome]], attempt: int = QUICK
    ) -> dict[str, Outcome]:
        question = Question(Purpose.CANDIDATE, EAGER, name, None, TIME.name, attempt=attempt)
        step = self.journal.recall(question)
        if step is None:
            self.require_time()
            step = question.answered({way: _reading(one) for way, one in take().items()})
            self.journal.add(step, {})
        return {way: _outcome(reading) for way, reading in step.readings.items()}

    def require_time(self) -> None:
        if self.session.now() > self.deadline:
            raise OutOfTime

    def against_eager(
        self, ways: Mapping[str, Member], attempt: int = BRIEF, kept_caches: str | None = None
    ) -> dict[str, Outcome]:
        """Times some members of one workload in turns with eager, each in its own processes."""
        eager = with_backend(next(iter(ways.values())), EAGER, EAGER)
        stopping = {QUICK: replace(self.stopping, quick=True), BRIEF: briefly(self.stopping)}.get(
            attempt, self.stopping
        )
        group = Group((eager, *ways.values()), stopping, kept_caches=kept_caches)
        base, *others = self.session.measure(group)
        return {name: _outcome_of(one, base) for name, one in zip(ways, others)}


def _outcome_of(own: Measured, eager: Measured) -> Outcome:
    record, base = own.record, eager.record
    if base.status is not Status.OK:
        return Outcome(status=Status.SKIPPED, reason=f"eager is {base.status}: {base.reason}")
    return Outcome(
        status="unchecked" if is_unchecked(record) else record.status,
        speedup=record.speedup,
        speedup_interval=record.speedup_interval,
        time_s=record.time_s,
        eager_s=base.time_s,
        reason=record.reason,
    )


def _inverse(
    ratio: float | None, interval: tuple[float, float] | None
) -> tuple[float | None, tuple[float, float] | None]:
    return ratio and 1 / ratio, interval and (1 / interval[1], 1 / interval[0])


def _reading(one: Outcome) -> Reading:
    ratio, interval = _inverse(one.speedup, one.speedup_interval)
    return Reading(
        str(one.status), 0, ratio, interval, one.reason, base=one.eager_s, head=one.time_s
    )


def _outcome(reading: Reading) -> Outcome:
    speedup, interval = _inverse(reading.ratio, reading.interval)
    return Outcome(
        status=reading.verdict,
        speedup=speedup,
        speedup_interval=interval,
        time_s=reading.head,
        eager_s=reading.base,
        reason=reading.reason,
    )
