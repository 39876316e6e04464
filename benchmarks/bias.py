"""Checks that short turns and forked replicates do not change the ratio of different code."""

from __future__ import annotations

import sys
from pathlib import Path
from statistics import geometric_mean

from harness import BENCHCELL, NET, Row, run

_SHAPES = [
    {"kind": kind, "size": size}
    for kind, size in (("chain", 64), ("chain", 16384), ("mlp", 128), ("mlp", 512))
]
_WITH_LONG_TURNS = """
from benchcell.cli import main
from benchcell.measure import turns
turns.SHORTEST_TURN_S = turns.LONGEST_TURN_S = 0.05
main()
"""


def _speedups(folder: Path, model: str, command: list[str]) -> list[float]:
    manifest = {
        "fusers": ["eager", "inductor"],
        "benchmarks": [{"model": model, "shapes": _SHAPES}],
        "precision": "0.5%",
        "budget": "12s",
    }
    records, _ = run(folder, manifest, command=command)
    return [record["speedup"] for record in records[1::2]]


def _agreement(other: str, usual: list[float], speedups: list[float]) -> Row:
    ratios = [a / b for a, b in zip(usual, speedups, strict=True)]
    mean = geometric_mean(ratios) - 1
    result = f"{mean:+.1%} on average ({', '.join(f'{ratio - 1:+.1%}' for ratio in ratios)})"
    return Row(f"Inductor's speed-up, over that with {other}", result, "1%", abs(mean) <= 0.01)


def bias(folder: Path) -> list[Row]:
    """Measures inductor's speed-up as usual, then with 50 ms turns, then with fresh children."""
    usual = _speedups(folder, NET, BENCHCELL)
    long_turns = _speedups(folder, NET, [sys.executable, "-c", _WITH_LONG_TURNS])
    fresh = _speedups(folder, NET.replace(":net", ":unforkable_net"), BENCHCELL)
    return [
        _agreement("50 ms turns", usual, long_turns),
        _agreement("fresh children", usual, fresh),
    ]
