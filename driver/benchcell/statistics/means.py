"""Computes the mean time of a child's calls, which shows costs that only some calls pay."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from benchcell_child.contract.messages import Turn


def mean_call_s(turns: Sequence[Turn]) -> float:
    """Returns the mean over every call of these turns.

    The calls that refill the CPU caches count too, or a cost that comes at regular intervals could
    always fall on them. What the cold caches usually add to a turn is taken off again.
    """
    usual_s = _lower_quartile(turn.time_s for turn in turns)
    cold_s = _lower_quartile(
        turn.rewarming.seconds - turn.rewarming.count * usual_s for turn in turns
    )
    total_s = sum(
        turn.timed.seconds + max(turn.rewarming.seconds - max(cold_s, 0.0), 0.0) for turn in turns
    )
    return total_s / sum(turn.timed.count + turn.rewarming.count for turn in turns)


def _lower_quartile(values: Iterable[float]) -> float:
    """Returns a typical value that holds no slow call, even if every second call is slow."""
    ordered = sorted(values)
    return ordered[len(ordered) // 4]
