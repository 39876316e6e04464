"""Measures how much of a generation comes before its first token."""

from __future__ import annotations

from statistics import median

from ..cell.model import BuiltModel
from ..cell.step import Step
from .timer import Timer

_MOST_TRIES, _TRYING_S = 5, 1.0


def first_token_share(built: BuiltModel, step: Step, timer: Timer) -> float:
    """Times generations of one token and whole ones by turns, so that drift cancels out."""
    one_token = {"max_new_tokens": 1, "min_new_tokens": 1}
    calls = [step.on(built.with_inputs({**x, **one_token})).call for x in built.samples]
    calls[0]()
    tries = min(timer.calls_in(_TRYING_S / len(calls)), _MOST_TRIES)
    shares = (
        sum(timer.stopwatch.time(call, 1) for call in calls) / len(calls) / timer.sample(1)
        for _ in range(tries)
    )
    return min(median(shares), 1.0)
