"""Gives the children their turns, in rounds, until there are enough and every time is steady.

In a turn, one child is timed while the others are still. In a round, every child gets one turn, in
a shuffled order. The closer together two turns are, the more of the machine's noise they share, so
turns are as short as the calls allow.
"""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from benchcell_child.contract.messages import TakeTurn, Turn

from ..analysis import effort, ratios
from ..cells import Comparing, Stopping
from .member_state import MemberState

Child = TypeVar("Child")

SHORTEST_TURN_S = 0.0002
LONGEST_TURN_S = 0.003  # unless one call takes longer
_FEWEST_ROUNDS, _USUAL_ROUNDS, _MOST_ROUNDS = 3, 12, 400
_SLOW_TIMING_S = 2.0  # the slowest child gets fewer than the usual rounds if those take longer
# A comparison makes this many calls in a row, so that a cost on one of them shows in the mean.
# Faster calls come at least two to a turn, so the usual rounds are enough for them.
_CALLS_FOR_THE_MEAN, _SINGLE_CALL_TURN_S, _LONGEST_FOR_THE_MEAN_S = 20, 0.025, 5.0
_LONG_ROUNDS = 50  # of the longest turns, in a replicate that is to settle the mean
# After another child's turn, the first sample takes up to four times as long as usual, and the
# next few are slow and erratic. Python code needs dozens to lose the last per cents. Those cancel
# out between children with the same fuser, so they get the second number of untimed samples.
_REWARMING_SAMPLES, _FEW_REWARMING_SAMPLES = 32, 4
# Refilling the caches costs a call at most about this long. Long calls of similar length need no
# untimed call, which would double their cost, if that changes their ratio by less than this share.
_REFILL_S, _LONG_CALL_S, _HARMLESS_BIAS = 0.002, 0.03, 0.01
_RETAKES = 2  # how many times the whole set of rounds may be taken again


_ENDING_S = 0.01  # about what a child's final report and its exit take
_ROUNDS_S = 0.25  # for each child: the most that extra rounds may take, if processes are cheap
# A replicate needs no more rounds once its own error is this share of the difference that matters.
# Between different fusers a round costs ten times as much, and the machine's drift soon outweighs
# its noise. There, the fewest replicates give an interval of about 80% of that difference.
_GOOD_ENOUGH_SHARE, _GOOD_ENOUGH_SHARE_OF_FUSERS = 1 / 8, 1 / 2


def turn_seconds(slowest_call_s: float, rewarming: int = 1) -> float:
    """Returns how long a turn lasts.

    Beside a slow child a fast one gets longer turns. They cost little, and it needs them to refill
    the caches that the slow one has emptied. A short turn has three samples or more, so that their
    median leaves out the one that the kernel's timer has interrupted.
    """
    shortest_s = SHORTEST_TURN_S * (3 + rewarming // 16)
    return min(max(shortest_s, slowest_call_s), LONGEST_TURN_S)


def rewarming_samples(calls_s: Sequence[float], fusers_differ: bool, quick: bool) -> int:
    """Returns how many untimed samples start each turn of children whose calls take this long."""
    fastest_s, slowest_s = min(calls_s, default=0.0), max(calls_s, default=0.0)
    if fastest_s >= _LONG_CALL_S and _REFILL_S * (1 / fastest_s - 1 / slowest_s) < _HARMLESS_BIAS:
        return 0
    return _REWARMING_SAMPLES if fusers_differ and not quick else _FEW_REWARMING_SAMPLES


def fewest_rounds(slowest_call_s: float, rewarming: int = 1) -> int:
    """Returns how many rounds are taken however little noise there is."""
    # Fully rewarmed turns make many calls and have little noise, so half as many will do.
    is_rewarmed = rewarming == _REWARMING_SAMPLES and slowest_call_s <= LONGEST_TURN_S
    usual = _USUAL_ROUNDS // 2 if is_rewarmed else _USUAL_ROUNDS
    if slowest_call_s * usual > _SLOW_TIMING_S:
        return max(_FEWEST_ROUNDS, int(_SLOW_TIMING_S / slowest_call_s))
    return usual


def rounds_for_the_mean(slowest_call_s: float, is_long: bool) -> int:
    """Returns how many rounds a comparison needs to see costs that only some calls pay."""
    rounds = min(_LONG_ROUNDS, int(_SLOW_TIMING_S / 2 / slowest_call_s)) if is_long else 0
    if _SINGLE_CALL_TURN_S <= slowest_call_s <= _LONGEST_FOR_THE_MEAN_S / _CALLS_FOR_THE_MEAN:
        return max(rounds, _CALLS_FOR_THE_MEAN)
    return rounds


@dataclass(frozen=True)
class RoundPlan(Generic[Child]):
    """What decides how many rounds a replicate gets."""

    fewest: int
    baseline: Child | None = None
    # For each other child, how much the ratios of its replicates differ for other reasons than the
    # noise within them.
    process_spreads: Mapping[Child, float] | None = None
    process_s: float = 0.0  # what another replicate would cost before its first round
    good_enough: float = 0.0  # a standard error of a log ratio that need not be improved on
    longest_s: float = math.inf  # of all the rounds together, once the fewest have been taken
    retakes: int = _RETAKES

    def rounds(self, taken: Mapping[Child, Sequence[Turn]], round_s: float) -> int:
        """Returns how many rounds are worth taking, to judge by those so far."""
        wanted = 0.0
        if self.baseline is not None and self.baseline in taken:
            baseline = [turn.time_s for turn in taken[self.baseline]]
            for child, spread in (self.process_spreads or {}).items():
                if child in taken:
                    times = [turn.time_s for turn in taken[child]]
                    wanted = max(wanted, self._rounds_for(baseline, times, spread, round_s))
        return max(self.fewest, int(min(wanted, self.longest_s / round_s, _MOST_ROUNDS)))

    def _rounds_for(
        self, baseline: Sequence[float], times: Sequence[float], spread: float, round_s: float
    ) -> float:
        round_spread = effort.median_error(ratios.log_ratios(baseline, times)) * len(times) ** 0.5
        best = effort.best_rounds(round_spread, spread, round_s, self.process_s)
        return min(best, (round_spread / self.good_enough) ** 2) if self.good_enough else best


def take_rounds(
    children: Sequence[Child],
    grant: Callable[[Child], Turn | None],
    plan: RoundPlan[Child],
    shuffler: random.Random,
    now: Callable[[], float],
) -> dict[Child, tuple[list[Turn], bool]]:
    """Takes the rounds. Returns each surviving child's turns, and whether they were steady.

    `grant` runs one turn, and returns None if the child has failed. If any child is still drifting
    or compiling, all the rounds are taken again, and only the last set is returned.
    """
    taken: dict[Child, list[Turn]] = {child: [] for child in children}
    for _ in range(1 + plan.retakes):
        taken = {child: [] for child in taken}
        started, done, wanted = now(), 0, plan.fewest
        while taken and done < wanted:
            for child in shuffler.sample(list(taken), len(taken)):
                if (turn := grant(child)) is None:
                    del taken[child]
                else:
                    taken[child].append(turn)
            done += 1
            if done == wanted:
                # A few rounds show the noise only roughly, so look again before going far.
                round_s = max((now() - started) / done, SHORTEST_TURN_S)
                wanted = min(plan.rounds(taken, round_s), 2 * done)
        if all(map(_is_steady, taken.values())):
            break
    return {child: (turns, _is_steady(turns)) for child, turns in taken.items()}


def _is_steady(turns: Sequence[Turn]) -> bool:
    times = [turn.time_s for turn in turns]
    return not any(turn.compiled for turn in turns) and not ratios.is_drifting(times)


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
        self.fusers_differ = len(fusers) > 1
        rewarming = rewarming_samples(calls_s, self.fusers_differ, stopping.quick)
        self._share = _GOOD_ENOUGH_SHARE_OF_FUSERS if self.fusers_differ else _GOOD_ENOUGH_SHARE
        seconds = turn_seconds(slowest_call_s, rewarming)
        self.turn = TakeTurn(LONGEST_TURN_S if self.is_long else seconds, rewarming)
        self.fewest_rounds = fewest_rounds(slowest_call_s, rewarming)

    def round_plan(self, baseline: MemberState, spent_s: float) -> RoundPlan[MemberState]:
        """Returns the rule for the number of rounds. `spent_s` went into reaching the first."""
        states, stopping, fewest = self._states, self._stopping, self.fewest_rounds
        if isinstance(stopping, Comparing) and self._slowest_call_s and not stopping.quick:
            fewest = max(fewest, rounds_for_the_mean(self._slowest_call_s, self.is_long))
        process_s = spent_s + _ENDING_S * len(states)
        # A first replicate also fills the compile caches, so another would cost far less.
        own_limit_s = process_s if baseline.results else process_s / 4
        longest_s = spent_s / 4 if stopping.quick else max(_ROUNDS_S * len(states), own_limit_s)
        if isinstance(stopping, Comparing) and len(baseline.results) < baseline.fewest_replicates:
            longest_s = min(longest_s, process_s / 2)  # these usually decide it with fewer rounds
        timeout_s = min(state.member.cell.timeout_s for state in states)
        return RoundPlan(
            fewest,
            baseline,
            {state: state.process_spread for state in states},
            process_s,
            good_enough=stopping.finest_difference * self._share,
            longest_s=min(longest_s, timeout_s / 10),
        )
