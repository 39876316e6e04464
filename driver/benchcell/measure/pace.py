"""Chooses a replicate's turns and rounds from its members, their calls and what is asked."""

from __future__ import annotations

from collections.abc import Sequence

from benchcell_child.contract.messages import TakeTurn

from ..cells import Stopping
from . import turns
from .member_state import MemberState

_ENDING_S = 0.01  # about what a child's final report and its exit take
_ROUNDS_S = 0.5  # for each child: the most that extra rounds may take, if processes are cheap
# A replicate needs no more rounds once its own error is this share of the difference that matters.
_GOOD_ENOUGH_SHARE = 1 / 8


class Pace:
    """The turn that each child of one replicate is asked to take, and the rule for the rounds."""

    def __init__(
        self, states: Sequence[MemberState], stopping: Stopping, calls_s: Sequence[float]
    ) -> None:
        """`calls_s` holds the time of a call in each child that has warmed up."""
        slowest_call_s = max(calls_s, default=0.0)
        self._states, self._stopping, self._slowest_call_s = states, stopping, slowest_call_s
        self.is_long = any(state.wants_long_replicate for state in states)
        fusers = {state.member.cell.fuser.use for state in states}
        rewarming = turns.rewarming_samples(calls_s, len(fusers) > 1, stopping.quick)
        seconds = turns.turn_seconds(slowest_call_s, rewarming)
        self.turn = TakeTurn(turns.LONGEST_TURN_S if self.is_long else seconds, rewarming)
        self.fewest_rounds = turns.fewest_rounds(slowest_call_s, rewarming)

    def round_plan(self, baseline: MemberState, spent_s: float) -> turns.RoundPlan[MemberState]:
        """Returns the rule for the number of rounds. `spent_s` went into reaching the first."""
        states, stopping, fewest = self._states, self._stopping, self.fewest_rounds
        if stopping.is_comparison and self._slowest_call_s and not stopping.quick:
            fewest = max(fewest, turns.rounds_for_the_mean(self._slowest_call_s, self.is_long))
        process_s = spent_s + _ENDING_S * len(states)
        longest_s = spent_s / 4 if stopping.quick else max(_ROUNDS_S * len(states), process_s)
        timeout_s = min(state.member.cell.timeout_s for state in states)
        return turns.RoundPlan(
            fewest,
            baseline,
            {state: state.process_spread for state in states},
            process_s,
            good_enough=stopping.finest_difference * _GOOD_ENOUGH_SHARE,
            longest_s=min(longest_s, timeout_s / 10),
        )
