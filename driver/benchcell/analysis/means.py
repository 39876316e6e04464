"""Computes the mean and the percentiles of calls, which show costs that only some calls pay."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from benchcell_child.contract.messages import Calls, Turn

from ..results.records import Latency

# What cold caches add to a turn depends on what ran before it. It can be this many times the usual.
_MOST_COLD = 8


_FEWEST_BEYOND = 10  # a percentile with fewer calls beyond it is mostly chance


def usual_call_s(turns: Sequence[Turn]) -> float:
    """Returns the time of a call that pays no occasional cost."""
    return _lower_quartile(turn.time_s for turn in turns)


def mean_call_s(turns: Sequence[Turn]) -> float:
    """Returns the mean over every call of these turns.

    The untimed calls count too, or a cost that comes at regular intervals could always fall on
    them. A turn's first calls also pay for cold caches. If that could explain their time, they
    count as much as later calls do. Otherwise they count in full, less the usual cost of the cold.
    """
    usual_s = usual_call_s(turns)
    cold_s = max(_lower_quartile(_excess_s(turn.cold, usual_s) for turn in turns), 0.0)
    most_cold_s = _MOST_COLD * cold_s
    later_call_s = _mean_without_large_costs(turns, usual_s, most_cold_s)
    total_s, calls = 0.0, 0
    for turn in turns:
        excess_s = _excess_s(turn.cold, usual_s)
        if excess_s > most_cold_s:
            seconds = turn.cold.seconds - cold_s
        else:
            seconds = turn.cold.count * later_call_s if excess_s > 0 else turn.cold.seconds
        later = _later_calls(turn)
        count, seconds = turn.cold.count + later.count, seconds + later.seconds
        # The wait is only an upper bound, so it cannot make the calls faster than usual.
        total_s += max(seconds - turn.waited_s, min(seconds, count * usual_s))
        calls += count
    return total_s / calls


def _mean_without_large_costs(turns: Sequence[Turn], usual_s: float, large_s: float) -> float:
    """Returns the mean of the later calls, with only the costs that could hide in cold calls."""
    later = [_later_calls(turn) for turn in turns]
    excesses_s = (_excess_s(calls, usual_s) for calls in later)
    small_s = sum(excess_s for excess_s in excesses_s if excess_s <= large_s)
    return usual_s + small_s / sum(calls.count for calls in later)


def _later_calls(turn: Turn) -> Calls:
    return Calls(turn.untimed.count + turn.timed.count, turn.untimed.seconds + turn.timed.seconds)


def _excess_s(calls: Calls, usual_s: float) -> float:
    return calls.seconds - calls.count * usual_s


def _lower_quartile(values: Iterable[float]) -> float:
    """Returns a typical value that holds no slow call, even if every second call is slow."""
    ordered = sorted(values)
    return ordered[len(ordered) // 4]


def _rank(count: int, percent: int) -> int:
    return math.ceil(count * percent / 100)


def percentile(times: Sequence[float], percent: int) -> float:
    """Returns the shortest of the times that at least this share of the calls do not exceed."""
    return sorted(times)[_rank(len(times), percent) - 1]


def latency_of(times: Sequence[float]) -> Latency | None:
    """Returns a record's `latency`, or None if no single call was timed."""
    if not times:
        return None
    p50_s, p90_s, p99_s = (
        percentile(times, percent)
        if len(times) - _rank(len(times), percent) >= _FEWEST_BEYOND
        else None
        for percent in (50, 90, 99)
    )
    return Latency(len(times), p50_s, p90_s, p99_s, max(times))
