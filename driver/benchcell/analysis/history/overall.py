"""Sums up each run over the cells that are `ok` in all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, quantiles

from ...results.records import Status
from .nights import Night

_TIME_SERIES = "relative time (not judged)"


@dataclass(frozen=True)
class Point:
    """One run's point in a series, such as "speed-up of inductor", summed up over cells."""

    night: int
    series: str
    cells: int
    mean: float  # geometric
    p5: float
    p50: float
    p95: float


def points(runs: Sequence[Night]) -> list[Point]:
    """Returns each run's point in the series of times, and in each fuser's series of speed-ups."""
    ok_by_run = [
        {cell: record for cell, record in run.records.items() if record.status is Status.OK}
        for run in runs
    ]
    first = ok_by_run[0]
    common = [cell for cell in first if all(cell in records for records in ok_by_run)]
    with_same_baseline = [
        cell
        for cell in common
        if all(records[cell].baseline == first[cell].baseline for records in ok_by_run)
        and all(records[cell].speedup for records in ok_by_run)
    ]
    all_points = []
    for night, records in enumerate(ok_by_run):
        times = [(records[cell].time_s or 1) / (first[cell].time_s or 1) for cell in common]
        series = {_TIME_SERIES: times}
        for cell in with_same_baseline:
            name = f"speed-up of {records[cell].fuser}"
            series.setdefault(name, []).append(records[cell].speedup or 1)
        all_points += [_point(night, name, values) for name, values in series.items() if values]
    return sorted(all_points, key=lambda point: point.series)


def _point(night: int, series: str, values: Sequence[float]) -> Point:
    p5 = p50 = p95 = values[0]
    if len(values) > 1:  # `quantiles` refuses a single value
        every_5_percent = quantiles(values, n=20, method="inclusive")
        p5, p50, p95 = every_5_percent[0], every_5_percent[9], every_5_percent[18]
    return Point(night, series, len(values), geometric_mean(values), p5, p50, p95)
