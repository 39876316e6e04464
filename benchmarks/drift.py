"""Measures whether the interval of a speed-up between different code holds over many minutes."""

from __future__ import annotations

import os
import time
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from harness import NET, SHAPES, Row, release_variables, run

_RUNS = 10
MANIFEST = {
    "fusers": ["eager", "jit", "aot_eager"],
    "budget": "3s",
    "benchmarks": [{"model": NET, "shapes": [SHAPES[i] for i in (2, 3, 5, 6)]}],
}


def drift(folder: Path) -> list[Row]:
    """SELFBENCH_GAP_S is the pause between two runs, two minutes by default."""
    records, released, env = [], [], release_variables(folder)
    for number in range(_RUNS):
        time.sleep(float(os.environ.get("SELFBENCH_GAP_S", "120")) * bool(number))
        records += run(folder, MANIFEST)[0]
        released += run(folder, MANIFEST, env=env)[0]
    return rows_of(records, released)


def rows_of(records: list[dict[str, Any]], released: list[dict[str, Any]]) -> list[Row]:
    scattered = {record["group"] for record in records if record["group_times_s"]}
    (held, width), (old_held, old_width) = (_judged(r, scattered) for r in (records, released))
    measure = "Intervals between different code that hold the mean of ten runs"
    widths = f"{width / old_width:.2f} times ({width:.1%} against {old_width:.1%})"
    return [
        Row(measure, f"{sum(held)} of {len(held)}", "92%", sum(held) >= 0.92 * len(held)),
        Row("The same for release 0.1.0", f"{sum(old_held)} of {len(old_held)}"),
        Row("Their median half-width, over its", widths, "1.5 times", width <= 1.5 * old_width),
    ]


def _judged(records: list[dict[str, Any]], scattered: set[str]) -> tuple[list[bool], float]:
    """Returns whether each interval holds its cell's mean, and the median half-width."""
    by_cell = defaultdict(list)
    for record in records:
        if record["speedup"] and record["group"] not in scattered:
            by_cell[record["id"]].append(record)
    held, widths = [], []
    for own in by_cell.values():
        mean = geometric_mean(record["speedup"] for record in own)
        held += [low <= mean <= high for low, high in (one["speedup_interval"] for one in own)]
        widths += [one["speedup_interval"][1] / one["speedup"] - 1 for one in own]
    return held, median(widths)
