"""Measures how much sooner a sweep ends with `--jobs 2`, and whether its ratios suffer."""

from __future__ import annotations

import math
from pathlib import Path
from statistics import median
from typing import Any

from harness import NET, Row, run

# The widths are themselves noisy, so "as precise" allows this factor.
_WIDTH_ALLOWANCE = 1.25


def _half_width(records: list[dict[str, Any]]) -> float:
    """Returns the median of how far each interval reaches from its speed-up, as a fraction."""
    intervals = (record["speedup_interval"] for record in records)
    return median(math.sqrt(high / low) - 1 for low, high in intervals)


def jobs(folder: Path, groups: int = 24) -> list[Row]:
    """Runs groups of eager and cold inductor with one job, and then with two."""
    shapes = [{"kind": "chain", "size": 512 * i} for i in range(1, groups + 1)]
    manifest: dict[str, Any] = {
        "fusers": ["eager", "inductor"],
        "benchmarks": [{"model": NET, "shapes": shapes}],
    }
    manifest["budget"] = "2s"  # so that a noisy machine cannot stretch the section to many minutes
    one, one_s = run(folder, manifest, "--jobs", "1")
    two, two_s = run(folder, manifest, "--jobs", "2")
    one_width, two_width = _half_width(one[1::2]), _half_width(two[1::2])

    speedup_change = median(
        new["speedup"] / old["speedup"] for old, new in zip(one[1::2], two[1::2])
    )
    time_change = median(new["time_s"] / old["time_s"] for old, new in zip(one, two))
    return [
        Row(
            f"`--jobs 2`, {groups} cold inductor cells with their eager baselines",
            f"{one_s / two_s:.2f} times faster ({two_s:.0f} s against {one_s:.0f} s)",
            "1.5 times",
            one_s / two_s >= 1.5,
        ),
        Row(
            "`--jobs 2`, median half-width of an interval",
            f"{two_width:.2%}, against {one_width:.2%} with one job",
            f"{_WIDTH_ALLOWANCE} times that of one job",
            two_width <= _WIDTH_ALLOWANCE * one_width,
        ),
        Row(
            "`--jobs 2`, median change in a speed-up, and in a time",
            f"{speedup_change - 1:+.1%}, and {time_change - 1:+.1%}",
        ),
    ]
