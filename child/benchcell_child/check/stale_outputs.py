"""Notices a fuser that repeats an old answer, in a model whose results change from call to call.

Such a model's later results cannot be compared with eager's, because each process has made another
number of calls. But if eager's outputs follow its inputs, the fuser's must change with them too.
"""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from time import monotonic

from ..preparation import PreparedCell
from ..state.snapshot import load
from . import measures
from .cases import CaseRunner
from .judge import Judge
from .results import Key, Kind, Results
from .trials import NEW_VALUE_CASES, Case, Trial, recorded_trials

_CASES = (Case.AFTER_TIMING, *NEW_VALUE_CASES)
_ROUNDS = 4  # eager's output must change in each, since some state changes only every few calls
_FEWEST_CHANGED_INTEGERS = 16  # fewer could be equal by chance
_WARM_UP_CALLS, _SHORTEST_WARM_UP_S, _LONGEST_WARM_UP_S = 64, 0.25, 5.0


def identical_outputs(folder: str, one: Case, other: Case) -> list[Key]:
    """Returns the outputs for which a timed child saved exactly the same values in two calls."""
    files = [case.results_file(folder) for case in (one, other)]
    saved = [
        results for file in files if file.exists() and isinstance(results := load(file), Results)
    ]
    if len(saved) < 2:
        return []
    first, second = (results.tensors() for results in saved)
    return [
        key
        for key, tensor in first.items()
        if key.kind is Kind.OUTPUT and key in second and measures.is_identical(tensor, second[key])
    ]


def find_stale_output(
    folder: str, cell: PreparedCell, cases: CaseRunner, judge_of: Callable[[Results], Judge]
) -> str | None:
    """Returns the reason if the timed child that saved in `folder` repeated an answer.

    `cell` and `cases` are the eager model's. It is called only if two saved outputs are identical.
    """

    def run(case: Case) -> Results:
        return cases.run(next(recorded_trials(folder, (case,)), Trial(case)))

    def changed(keys: list[Key], one: Case, other: Case) -> list[Key]:
        judge, results = judge_of(run(one)), run(other)
        return [key for key in keys if _clearly_differs(key, judge, results)]

    for one, other in zip(_CASES, _CASES[1:]):
        with contextlib.suppress(Exception):  # eager may reject the other values
            keys = identical_outputs(folder, one, other)
            if keys and (keys := changed(keys, one, other)):
                _warm_up(cell)
                for _ in range(_ROUNDS):
                    keys = changed(keys, one, other)
            if keys:
                return f"{other.value}{keys[0]} stays exactly the same, and eager's changes"
    return None


def _clearly_differs(key: Key, judge: Judge, results: Results) -> bool:
    if not judge.is_outside_tolerance(key, results):
        return False
    one, other = judge.eager.values[key], results.values[key]
    return measures.is_inexact(one) or (
        measures.count_unequal(one, other) >= _FEWEST_CHANGED_INTEGERS
    )


def _warm_up(cell: PreparedCell) -> None:
    """Makes about as many calls as a timed child does, since state may settle or saturate."""
    start = monotonic()
    for calls in itertools.count(1):
        cell.call_once()
        seconds = monotonic() - start
        if seconds > (_SHORTEST_WARM_UP_S if calls >= _WARM_UP_CALLS else _LONGEST_WARM_UP_S):
            return
