"""Gives the children their turns, in rounds, until every child's time is steady.

In a turn, one child is timed for a few milliseconds while the others are frozen. In a round, every
child gets one turn, in a shuffled order.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from benchcell_child.contract.messages import Turn

from ..statistics.ratios import is_drifting

Child = TypeVar("Child")

TURN_S = 0.003
_USUAL_ROUNDS = 12
_MIN_ROUNDS = 3
_MAX_ROUNDS = 48
_TIMING_S = 2.0  # how long the turns of a replicate's slowest child should take in all
_RETAKES = 2  # how many times the whole set of rounds may be taken again


def rounds_for(slowest_call_s: float, preparing_s: float) -> int:
    """Returns how many rounds to take.

    Slow calls get fewer. If preparing a child takes much longer than its turns, more rounds cost
    little, so they may take up to a quarter of that time.
    """
    turn_s = max(TURN_S, 2 * slowest_call_s)
    if slowest_call_s * _USUAL_ROUNDS > _TIMING_S:
        wanted = max(_MIN_ROUNDS, int(_TIMING_S / slowest_call_s))
    else:
        wanted = _USUAL_ROUNDS
    return min(_MAX_ROUNDS, max(wanted, int(preparing_s / 4 / turn_s)))


def take_rounds(
    children: Sequence[Child],
    grant: Callable[[Child], Turn | None],
    rounds: int,
    shuffler: random.Random,
) -> dict[Child, tuple[list[Turn], bool]]:
    """Takes the rounds. Returns each surviving child's turns, and whether they were steady.

    `grant` runs one turn, and returns None if the child has failed. If any child is still drifting
    or compiling, all the rounds are taken again, and only the last set is returned.
    """
    taken: dict[Child, list[Turn]] = {child: [] for child in children}

    def is_steady(child: Child) -> bool:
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
        # Judge only a complete new set of rounds, so that no early, slow round stays in it.
        if count % rounds == 0 and all(map(is_steady, taken)):
            break
    return {child: (turns[-rounds:], is_steady(child)) for child, turns in taken.items()}
