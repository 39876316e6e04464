"""The profiles of two sides that took turns, and the gap that they are to explain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from benchcell_child.contract.messages import LinesTraced, OperatorsProfiled
from benchcell_child.contract.profiles import Place

_COSTLIEST_EVENT_S = 2e-6  # a larger estimate comes from the noise in a call with few events


@dataclass(frozen=True)
class Gap:
    """How much longer a call takes on the head side, as it was measured without any profiler."""

    cell: str
    base_s: float  # the median time of a call on each side
    head_s: float
    seconds: float
    of_the_mean: bool = False  # whether it is in the mean, because only some calls pay it


@dataclass(frozen=True)
class Profile:
    """One child's turns, and what it found out after them."""

    turns: tuple[LinesTraced, ...]
    report: OperatorsProfiled

    def seconds(self, event_s: float) -> dict[Place, list[float]]:
        """Returns the time in each turn of each place that ran, less `event_s` for each event."""
        return {
            place: [
                turn.seconds[i] - event_s * turn.events[i] if i < len(turn.seconds) else 0.0
                for turn in self.turns
            ]
            for i, place in enumerate(self.report.places)
            if any(i < len(turn.seconds) and turn.seconds[i] for turn in self.turns)
        }

    def events(self) -> dict[Place, float]:
        """Returns how often the tracer ran at each place in a call. No noise affects that."""
        return {
            place: median(turn.events[i] if i < len(turn.events) else 0.0 for turn in self.turns)
            for i, place in enumerate(self.report.places)
        }

    def excess_s(self, event_s: float = 0.0) -> list[float]:
        """Returns how much longer a traced call took than a plain one, in each turn."""
        return [sum(t.seconds) - event_s * sum(t.events) - t.plain_s for t in self.turns]


@dataclass(frozen=True)
class ProfilePair:
    """One replicate: a child of each side, with a turn of each in every round."""

    base: Profile
    head: Profile


def seconds_per_event(pairs: Sequence[ProfilePair]) -> float:
    """Returns what tracing adds to a call for each event.

    It is one figure for both sides, so that it cannot make an unchanged line differ.
    """
    estimates = []
    for pair in pairs:
        sides = (pair.base, pair.head)
        events = sum(median(sum(turn.events) for turn in side.turns) for side in sides)
        estimates.append(sum(median(side.excess_s()) for side in sides) / events if events else 0.0)
    return min(max(median(estimates), 0.0), _COSTLIEST_EVENT_S)
