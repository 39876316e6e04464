"""Grants turns in a shuffled order until every child has enough settled ones."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from benchcell_child.contract.messages import Turn

from ..statistics.ratios import is_drifting

Child = TypeVar("Child")

TURN_S = 0.003
_USUAL_ROUNDS, _FEWEST_ROUNDS, _MOST_ROUNDS = 12, 3, 48
_TIMING_S = 2.0  # for the slowest child of a replicate
_RETAKES = 2  # times the rounds wanted


def rounds_for(slowest_call_s: float, preparing_s: float) -> int:
    """Fewer rounds for slow calls, and more where a child costs far more than its turns."""
    turn_s = max(TURN_S, 2 * slowest_call_s)
    if slowest_call_s * _USUAL_ROUNDS > _TIMING_S:
        wanted = max(_FEWEST_ROUNDS, int(_TIMING_S / slowest_call_s))
    else:
        wanted = _USUAL_ROUNDS
    return min(_MOST_ROUNDS, max(wanted, int(preparing_s / 4 / turn_s)))


def take_rounds(
    children: Sequence[Child],
    grant: Callable[[Child], Turn | None],
    rounds: int,
    shuffler: random.Random,
) -> dict[Child, tuple[list[Turn], bool]]:
    """Each surviving child's turns, round by round, and whether they had settled.

    `grant` returns None for a child that has failed.
    """
    taken: dict[Child, list[Turn]] = {child: [] for child in children}

    def settled(child: Child) -> bool:
        window = taken[child][-rounds:]
        return not any(turn.compiled for turn in window) and not is_drifting(
            [turn.time_s for turn in window]
        )

    last = rounds * (1 + _RETAKES)
    for count in range(1, last + 1):
        for child in shuffler.sample(list(taken), len(taken)):
            if (turn := grant(child)) is None:
                del taken[child]
            else:
                taken[child].append(turn)
        # Judged only when a whole window is new, so that no slow round lingers in it.
        if count % rounds == 0 and all(map(settled, taken)):
            break
    return {child: (turns[-rounds:], settled(child)) for child, turns in taken.items()}
