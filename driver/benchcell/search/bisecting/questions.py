"""The comparisons that a search asks for, and a memory of their answers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...cells import Cutoff
from ...results.bisects import Purpose, Reading, Step

_MOST_EFFORT = 4
_SAVED_IN_A_STEP = ("purpose", "base", "head", "cells", "metric", "attempt")


@dataclass(frozen=True)
class Question:
    """Two versions to compare."""

    purpose: Purpose
    base: str
    head: str
    cells: tuple[str, ...] | None  # None for all that are selected
    metric: str
    cutoff: Cutoff | None = None  # None to judge by the manifest's threshold, as `compare` does
    attempt: int = 1

    @property
    def effort(self) -> int:
        """The factor on the budget and on the fewest replicates. Each attempt doubles it."""
        return min(1 << (self.attempt - 1), _MOST_EFFORT)

    def is_answered_by(self, step: Step) -> bool:
        """Whether a saved step made this comparison. Its numbers hold for any cut-off."""
        return all(getattr(self, name) == getattr(step, name) for name in _SAVED_IN_A_STEP)

    def answered(
        self,
        readings: dict[str, Reading],
        means: dict[str, Reading] | None = None,
        untestable: str | None = None,
    ) -> Step:
        """Returns the step that holds this question and its answer."""
        return Step(
            **{name: getattr(self, name) for name in _SAVED_IN_A_STEP},
            threshold=self.cutoff.threshold if self.cutoff else None,
            readings=readings,
            untestable=untestable,
            means=means or {},
        )


class Answers:
    """Asks questions, and keeps every attempt at each, so that none is measured by accident."""

    def __init__(self, ask: Callable[[Question], Step]) -> None:
        self._ask = ask
        self._steps: dict[Question, list[Step]] = defaultdict(list)

    def so_far(self, question: Question) -> list[Step]:
        """Returns the attempts that have been made, oldest first."""
        return self._steps[replace(question, cutoff=None)]

    def latest(self, question: Question) -> Step:
        """Returns the latest attempt, after making the first if there is none."""
        attempts = self.so_far(question)
        return attempts[-1] if attempts else self.measure(question)

    def measure(self, question: Question, least: int = 1) -> Step:
        """Makes one more attempt, which counts as attempt number `least` or a later one."""
        attempts = self.so_far(question)
        number = max(least, attempts[-1].attempt + 1 if attempts else 1)
        attempts.append(self._ask(replace(question, attempt=number)))
        return attempts[-1]
