"""Measures how often `bisect` names the right commit on a busy machine, and what it costs."""

from __future__ import annotations

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from harness import Row
from histories import CELLS, STEPS, History
from in_repository import run_asv, run_benchcell, select_cell, set_up_asv
from neighbours import busy_loops, neighbours, two_at_a_time

_BISECTS = 10
_BISECTS_FOR_EACH_GAP = 2


@dataclass(frozen=True)
class _Case:
    """A range of 32 commits, one of which adds work. Its number also chooses the cell."""

    number: int
    commits: list[str]
    culprit: str


@dataclass(frozen=True)
class _Result:
    is_right: bool
    is_wrong: bool  # it named an innocent commit, which is worse than naming none
    steps: int
    repeated_steps: int
    seconds: float


def _commit_slowdown(history: History, number: int, percent: int = 10) -> _Case:
    """Two of the commits cannot be imported. They are never the culprit or its parent."""
    generator = random.Random(number)
    culprit = generator.randrange(1, 32)
    broken = generator.sample([i for i in range(1, 31) if i not in (culprit - 1, culprit)], 2)
    commits = []
    for i in range(32):
        steps = STEPS if i < culprit else STEPS * (100 + percent) // 100
        commits.append(history.commit(None if i in broken else steps))
    return _Case(number, commits, commits[culprit])


def _bisect(history: History, case: _Case) -> _Result:
    ends = ["--good", case.commits[0], "--bad", case.commits[-1]]
    out, seconds = run_benchcell(history, "bisect", *ends, *select_cell(case.number))
    saved = json.loads((out / "bisect.json").read_text())
    return _Result(
        is_right=saved["culprits"] == [case.culprit],
        is_wrong=any(culprit != case.culprit for culprit in saved["culprits"]),
        steps=len(saved["steps"]),
        repeated_steps=sum(step["attempt"] > 1 for step in saved["steps"]),
        seconds=seconds,
    )


def bisects(folder: Path) -> list[Row]:
    """Bisects a 10% step among 32 commits, beside three busy loops on each core."""
    history = History(folder / "repo")
    cases = [_commit_slowdown(history, number) for number in range(_BISECTS)]
    with busy_loops():
        results = two_at_a_time(lambda case: _bisect(history, case), cases)
    right = sum(result.is_right for result in results)
    wrong = sum(result.is_wrong for result in results)
    repeated = sum(result.repeated_steps for result in results)
    return [
        Row("`bisect` names the right commit", f"{right} of {_BISECTS}", "9", right >= 9),
        Row("`bisect` names a wrong commit", f"{wrong} of {_BISECTS}", "0", wrong == 0),
        Row("Steps that repeat another", f"{repeated} of {sum(r.steps for r in results)}"),
        Row("Wall time a bisect", f"{fmean(result.seconds for result in results):.0f} s"),
        *_cost_of_gaps(history),
    ]


def _cost_of_gaps(history: History) -> list[Row]:
    """Bisects a 2x step and a 6% step, with the culprit in the same place."""
    results: dict[int, list[_Result]] = {}
    for percent in (100, 6):
        cases = [_commit_slowdown(history, n, percent) for n in range(_BISECTS_FOR_EACH_GAP)]
        with busy_loops():
            results[percent] = two_at_a_time(lambda case: _bisect(history, case), cases)
    wide_s, narrow_s = (fmean(r.seconds for r in of_gap) for of_gap in results.values())
    times = f"{wide_s:.0f} s against {narrow_s:.0f} s"
    wide, narrow = (sum(r.is_right for r in of_gap) for of_gap in results.values())
    return [
        Row("Wall time for a 2x gap, against a 6% gap", times, "less", wide_s < narrow_s),
        Row("Right commit, at 2x and at 6%", f"{wide} and {narrow} of {_BISECTS_FOR_EACH_GAP}"),
    ]


def find(folder: Path) -> list[Row]:
    """Compares `bisect` with `asv find`, beside processes that copy memory."""
    history = History(folder / "repo")
    cases = [_commit_slowdown(history, number) for number in range(_BISECTS)]
    env = set_up_asv(history)
    ours, asv_right, asv_s = [], 0, 0.0
    with neighbours():
        for case in cases:
            ours.append(_bisect(history, case))
            # asv find takes one benchmark, so both tools are given the same single cell.
            span = f"{case.commits[0]}^..{case.commits[-1]}" if case.number else case.commits[-1]
            benchmark = rf"time_call\({case.number % len(CELLS)}\)"
            text, seconds = run_asv(history, env, "find", span, benchmark)
            if not (answer := re.search(r"Greatest regression found: (\w+)|No regression", text)):
                raise RuntimeError(text)
            asv_right += bool(answer[1]) and case.culprit.startswith(answer[1])
            asv_s += seconds / _BISECTS
    right, our_s = sum(r.is_right for r in ours), fmean(r.seconds for r in ours)
    times = f"{our_s:.0f} s against {asv_s:.0f} s"
    return [
        Row("`bisect` names the right commit", f"{right} of {_BISECTS}", "10", right == _BISECTS),
        Row("`asv find` names the right commit", f"{asv_right} of {_BISECTS}"),
        Row("Wall time, against `asv find`", times, "less", our_s < asv_s),
    ]
