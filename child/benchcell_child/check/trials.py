"""Describes the calls that are checked, so that the reference can make those that a child made."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..cell.inputs import Values
from ..state.contents import digest
from ..state.snapshot import load


class Case(enum.Enum):
    """The kinds of checked call, in their order.

    Each one's value is the text that starts the reason when a cell is wrong in that call.
    """

    BEFORE_TIMING = ""
    AFTER_TIMING = "after timing, "
    SAME_TENSORS = "on other input values, written into the same tensors, "
    NEW_TENSORS = "on other input values in new tensors, "
    SAMPLE = "on samples[{number}], "
    PADDING = "with other padding in {inputs}, "
    WEIGHTS = "with other values for the weights that start as constants, such as {weight}, "
    LARGER = "on inputs {number} times as large, "

    def results_file(self, folder: str) -> Path:
        return Trial(self).results_file(folder)


NEW_VALUE_CASES = (Case.SAME_TENSORS, Case.NEW_TENSORS)


@dataclass(frozen=True, eq=False)
class Trial:
    """One checked call. What it does not give is as the factory built it."""

    case: Case
    number: int = 0  # tells the trials of a case apart: a sample's index, or a scale
    values: Values = field(default_factory=dict)  # of the inputs, by path
    weights: Values = field(default_factory=dict)  # by name

    @property
    def opening(self) -> str:
        """The text that starts the reason when a cell is wrong in this call."""
        inputs, weight = " and ".join(self.values), next(iter(self.weights), "")
        return self.case.value.format(number=self.number, inputs=inputs, weight=weight)

    @property
    def key(self) -> tuple[Case, int, int]:
        """Candidates nearly always make the same trials, and then share one eager call."""
        return self.case, self.number, digest([*self.values.values(), *self.weights.values()])

    def file(self, folder: str) -> Path:
        return Path(folder, f"{self.case.name}-{self.number:06}.trial")

    def results_file(self, folder: str) -> Path:
        """Returns the file that holds the call's results, or the text of its exception."""
        return self.file(folder).with_suffix(".results")


def recorded_trials(folder: str, cases: tuple[Case, ...] = tuple(Case)) -> Iterator[Trial]:
    """Yields the trials that a timed child has started after its timing, in their order."""
    for case in cases:
        yield from map(load, sorted(Path(folder).glob(f"{case.name}-*.trial")))
