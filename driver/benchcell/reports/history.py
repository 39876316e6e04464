"""Shows how several runs differ, over the cells that are `ok` in all of them."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean, quantiles

from .. import units
from ..results.records import Status
from ..results.saved import Saved
from .summary import kinds_of_machine
from .text import escape_controls

_TIME_SERIES = "time, relative to the first run"


@dataclass(frozen=True)
class SeriesPoint:
    """One run's point in a series, such as "speed-up of inductor", summed up over cells."""

    run: str
    series: str
    cells: int
    mean: float  # geometric
    p5: float
    p50: float
    p95: float


def in_order(saved: Sequence[Saved]) -> list[Saved]:
    """Returns the runs, oldest first. If one has no valid date, they stay in the order given."""
    runs = [folder for folder in saved if folder.comparisons is None and not folder.bisect]
    try:
        return sorted(runs, key=_start_of)
    except ValueError:
        return runs


def _start_of(run: Saved) -> float:
    return datetime.datetime.fromisoformat(run.info.started or "").timestamp()


def points(runs: Sequence[Saved]) -> list[SeriesPoint]:
    """Returns each run's point in the series of times, and in each fuser's series of speed-ups."""
    ok_by_run = [
        {record.id: record for record in run.records if record.status is Status.OK} for run in runs
    ]
    first = ok_by_run[0]
    common = [cell for cell in first if all(cell in records for records in ok_by_run)]
    with_same_baseline = [
        cell
        for cell in common
        if all(records[cell].baseline == first[cell].baseline for records in ok_by_run)
    ]
    all_points = []
    for run, records in zip(runs, ok_by_run):
        times = [(records[cell].time_s or 0) / (first[cell].time_s or 1) for cell in common]
        series = {_TIME_SERIES: times}
        for cell in with_same_baseline:
            if speedup := records[cell].speedup:
                series.setdefault(f"speed-up of {records[cell].fuser}", []).append(speedup)
        all_points += [_point(run, name, values) for name, values in series.items() if values]
    return all_points


def _point(run: Saved, series: str, values: Sequence[float]) -> SeriesPoint:
    p5 = p50 = p95 = values[0]
    if len(values) > 1:  # `quantiles` refuses a single value
        every_5_percent = quantiles(values, n=20, method="inclusive")
        p5, p50, p95 = every_5_percent[0], every_5_percent[9], every_5_percent[18]
    return SeriesPoint(str(run.folder), series, len(values), geometric_mean(values), p5, p50, p95)


def caveat(runs: Sequence[Saved]) -> str:
    """Says why the times of these runs cannot simply be compared."""
    kinds = kinds_of_machine(record for run in runs for record in run.records)
    if len(kinds) > 1:
        return (
            f"These runs come from unlike machines ({'; '.join(kinds)}), so compare only speed-ups."
        )
    return "Times of different runs were not taken in turns, so they drift with the machine."


def rows(runs: Sequence[Saved]) -> list[dict[str, str]]:
    """Returns the points as the rows of a table, series by series."""
    return [
        {
            "series": escape_controls(point.series),
            "run": escape_controls(point.run),
            "cells": str(point.cells),
            "geometric mean": units.ratio_text(point.mean),
            "p5": units.ratio_text(point.p5),
            "p50": units.ratio_text(point.p50),
            "p95": units.ratio_text(point.p95),
        }
        for point in sorted(points(runs), key=lambda point: point.series)
    ]
