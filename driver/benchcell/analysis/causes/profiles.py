"""The profiles of two sides that took turns, and the gap that they are to explain."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from benchcell_child.contract.profiles import LinesTraced, OperatorsProfiled, Place

# Tracing slows the interpreter for about this long around each event. It leaves kernels alone.
_AROUND_AN_EVENT_S = 2e-6
_LARGEST_TRACING_SHARE = 0.9  # a larger estimate comes from the noise in a call with few events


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

    def seconds(self, tracing_share: float) -> dict[Place, list[float]]:
        """Returns the time in each turn of each place that ran, without the cost of tracing."""
        return {
            place: [
                turn.seconds[i] - tracing_share * _slowed_s(turn, i)
                if i < len(turn.seconds)
                else 0.0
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

    def slowed_s(self) -> list[float]:
        """Returns how much of a traced call the tracing affected, in each turn."""
        return [sum(_slowed_s(turn, i) for i in range(len(turn.seconds))) for turn in self.turns]

    def excess_s(self, tracing_share: float = 0.0) -> list[float]:
        """Returns how much longer a traced call took than a plain one, in each turn."""
        return [
            sum(turn.seconds) - tracing_share * slowed_s - turn.plain_s
            for turn, slowed_s in zip(self.turns, self.slowed_s())
        ]


def _slowed_s(turn: LinesTraced, place: int) -> float:
    return min(turn.seconds[place], _AROUND_AN_EVENT_S * turn.events[place])


@dataclass(frozen=True)
class ProfilePair:
    """One replicate: a child of each side, with a turn of each in every round."""

    base: Profile
    head: Profile


def tracing_share(pairs: Sequence[ProfilePair]) -> float:
    """Returns the share of the time around trace events that is only the cost of tracing.

    It is one figure for both sides, so that it cannot make an unchanged line differ.
    """
    estimates = []
    for pair in pairs:
        sides = (pair.base, pair.head)
        slowed_s = sum(median(side.slowed_s()) for side in sides)
        estimates.append(sum(median(side.excess_s()) for side in sides) / (slowed_s or 1))
    return min(max(median(estimates), 0.0), _LARGEST_TRACING_SHARE)
