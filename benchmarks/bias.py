"""Checks that short turns do not change the ratio of different code.

On a shared host that ratio changes from one minute to the next. So the two ways of measuring
always alternate within one replicate.
"""

from __future__ import annotations

import contextlib
import functools
import io
import math
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median
from typing import Any
from unittest import mock

from harness import NET, Row, write_manifest

import benchcell
from benchcell.analysis import ratios
from benchcell.measure import turns
from benchcell_child.contract.messages import TakeTurn

_SHAPES = [
    {"kind": kind, "size": size}
    for kind, size in (("chain", 64), ("chain", 16384), ("mlp", 128), ("mlp", 512))
]
_LONG_TURN = TakeTurn(0.05)
_ALTERNATIONS = 10  # in each replicate


def _row(measure: str, log_ratios: list[float]) -> Row:
    mean = math.expm1(fmean(log_ratios))
    each = ", ".join(f"{math.expm1(log_ratio):+.1%}" for log_ratio in log_ratios)
    return Row(measure, f"{mean:+.1%} on average ({each})", "1%", abs(mean) <= 0.01)


def long_turns(folder: Path) -> list[Row]:
    """Times eager and inductor in the usual turns and in turns of 50 ms."""
    take_rounds, differences = turns.take_rounds, defaultdict(list)

    def alternate(children: Any, grant: Any, plan: Any, *rest: Any) -> Any:
        def log_speedup(grant: Any, rounds: int) -> float:
            taken = take_rounds(children, grant, turns.RoundPlan(rounds), *rest)
            pair = sorted(taken, key=lambda state: state.member.cell.fuser.name)
            return median(ratios.log_ratios(*([t.time_s for t in taken[c][0]] for c in pair)))

        for _ in range(_ALTERNATIONS):
            long = log_speedup(functools.partial(grant, request=_LONG_TURN), 1)
            differences[children[0].member.cell.group].append(log_speedup(grant, 3) - long)
        return take_rounds(children, grant, plan, *rest)

    benchmarks = [{"model": NET, "shapes": _SHAPES}]
    manifest = {"fusers": ["eager", "inductor"], "budget": 0, "benchmarks": benchmarks}
    path, out = write_manifest(folder, manifest)
    with (
        mock.patch.object(turns, "take_rounds", alternate),
        contextlib.redirect_stderr(io.StringIO()),
    ):
        benchcell.run(path, out=out)
    medians = [median(of_shape) for of_shape in differences.values()]
    return [_row("Inductor's speed-up, over that with 50 ms turns", medians)]
