"""Times single calls for percentiles, after a replicate's rounds and likewise in turns."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence

from benchcell_child.contract.messages import SingleCallsTimed

from ..cells import Stopping
from ..metrics import P99_GATE
from .member_state import MemberState

FEWEST_FOR_P99 = 1000  # so that ten calls lie beyond it
# Unless `latency` asks for them, the calls for a gated p99 may take this long, or `budget`.
_LONGEST_UNASKED_S = 60.0
# A turn has between this many calls and twice as many, so that no regular cost keeps falling on
# the untimed call with which it starts. Fast calls get more, and fill the time.
_CALLS_IN_A_TURN, _TURN_S = 16, 0.002


def calls_wanted(states: Sequence[MemberState], stopping: Stopping, slowest_call_s: float) -> int:
    """Returns how many single calls each child of this replicate times."""
    wanted = max(_share_of(state, stopping, slowest_call_s) for state in states)
    if not wanted:
        return 0
    timeout_s = min(state.member.cell.timeout_s for state in states)
    return min(wanted, int(timeout_s / 2 / slowest_call_s))


def _share_of(state: MemberState, stopping: Stopping, slowest_call_s: float) -> int:
    """Spreads a member's calls evenly over the replicates that it is sure to get."""
    in_all = state.member.cell.latency_calls
    if stopping.gate_on(P99_GATE.name):
        if FEWEST_FOR_P99 * slowest_call_s <= max(stopping.budget_s, _LONGEST_UNASKED_S):
            in_all = max(in_all, FEWEST_FOR_P99)
    elif not stopping.cares_about(P99_GATE.name):
        return 0
    replicates = 1 if stopping.quick else state.fewest_replicates
    if state.wants_single_calls:
        return math.ceil(max(in_all, FEWEST_FOR_P99) / replicates)
    if len(state.results) >= replicates:
        return 0
    lacking = max(in_all - len(state.single_calls_s), 0)
    return math.ceil(lacking / (replicates - len(state.results)))


def take_single_calls(
    states: Sequence[MemberState],
    grant: Callable[[MemberState, int], SingleCallsTimed | None],
    calls: int,
    slowest_call_s: float,
    shuffler: random.Random,
) -> dict[MemberState, SingleCallsTimed]:
    """Returns each surviving child's times. `grant` runs a turn, and gives None if it failed."""
    taken = dict.fromkeys(states, SingleCallsTimed())
    while calls > 0 and taken:
        fewest = max(_CALLS_IN_A_TURN, int(_TURN_S / slowest_call_s))
        count = made = min(shuffler.randint(fewest, 2 * fewest), calls)
        for state in shuffler.sample(list(taken), len(taken)):
            if (times := grant(state, count)) is None:
                del taken[state]
            else:
                so_far, made = taken[state], max(made, len(times.seconds))
                taken[state] = SingleCallsTimed(
                    so_far.seconds + times.seconds, so_far.wall_seconds + times.wall_seconds
                )
        calls -= made
    return taken
