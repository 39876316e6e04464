"""Counts a history's mistakes over many months whose ratios are drawn, and not measured."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness import Row

from benchcell.analysis.history.analysis import histories
from benchcell.analysis.history.changes import Kind
from benchcell.results.comparisons import Comparison, Verdict
from benchcell.results.records import Record, Status
from benchcell.results.run_info import RunInfo, SavedSide
from benchcell.results.saved import SavedComparison

_MONTHS, _NIGHTS, _CELLS, _STEPPING, _CREEPING = 100, 30, 20, 10, 2
_CREEP_A_NIGHT = 0.004
# A night's error has this standard deviation, and the heavy tails of Student's t.
_NOISE, _DF = 0.004, 5
# The night whose head is the base. -1 is the commit before the first night.
_BASES: dict[str, Callable[[int], int]] = {
    "a fixed base": lambda night: -1,
    "a base that moves weekly": lambda night: night // 7 * 7 - 1,
    "the night before as the base": lambda night: night - 1,
}


def simulated_nights(folder: Path) -> list[Row]:
    """In each month, ten cells get a step of 5%, two creep, and eight stay as they are."""
    rows = []
    for name, base_of in _BASES.items():
        counts = sum(
            (_month(random.Random(seed), base_of) for seed in range(_MONTHS)), Counter[str]()
        )
        result = (
            f"{counts['placed']:,} of {_MONTHS * _STEPPING:,} steps on their night, "
            f"{counts['false']} false; {counts['creep']} of {_MONTHS * _CREEPING} creeps named; "
            f"{counts['other']} other changes"
        )
        rows.append(Row(f"{_MONTHS} simulated months with {name}", result))
    return rows


def _month(chance: random.Random, base_of: Callable[[int], int]) -> Counter[str]:
    steps = {str(cell): chance.randrange(1, _NIGHTS) for cell in range(_STEPPING)}
    creeping = {str(_STEPPING + cell) for cell in range(_CREEPING)}

    def level(cell: str, night: int) -> float:
        creep = _CREEP_A_NIGHT * max(night, 0) * (cell in creeping)
        return creep + math.log(1.05) * (night >= steps.get(cell, _NIGHTS))

    saved = []
    for night in range(_NIGHTS):
        base = base_of(night)
        lines = [
            _line(cell, math.exp(level(cell, night) - level(cell, base) + _error(chance)))
            for cell in map(str, range(_CELLS))
        ]
        sides = [SavedSide(commit=f"{n + 1:040}") for n in (base, night)]
        info = RunInfo(in_turns=True, base=sides[0], head=sides[1])
        saved.append(SavedComparison(Path(str(night)), info, lines))
    changes = histories(saved)[0].changes
    found = [steps.get(c.cell) == c.night for c in changes if c.kind is Kind.STEP]
    crept = {c.cell for c in changes if c.kind is Kind.CREEP} & creeping
    other = len(changes) - len(found) - len(crept)
    return Counter(placed=sum(found), false=found.count(False), creep=len(crept), other=other)


def _error(chance: random.Random) -> float:
    return _NOISE * chance.gauss(0, 1) * math.sqrt((_DF - 2) / chance.gammavariate(_DF / 2, 2))


def _line(cell: str, ratio: float) -> Comparison:
    record = Record(
        id=cell,
        benchmark=cell,
        shape={},
        fuser="eager",
        mode="eval",
        dtype="native",
        device="cpu",
        threads=1,
        status=Status.OK,
    )
    return Comparison(
        id=cell,
        verdict=Verdict.SAME,
        time_ratio=ratio,
        time_ratio_interval=(ratio / 1.01, ratio * 1.01),
        base=record,
        head=record,
    )
