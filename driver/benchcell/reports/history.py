"""How several runs differ, over the cells that are `ok` in all of them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from .. import units
from ..results.records import Status
from ..results.saved import Saved
from .summary import kinds_of_machine
from .text import escape_controls


@dataclass(frozen=True)
class Point:
    run: str
    series: str
    cells: int
    mean: float
    percentiles: tuple[float, ...]  # 5th, 50th and 95th


TIME = "time, relative to the first run"


def in_order(saved: Sequence[Saved]) -> list[Saved]:
    runs = [one for one in saved if one.comparisons is None]
    dated = all(run.info.started for run in runs)
    return sorted(runs, key=lambda run: str(run.info.started)) if dated else runs


def points(runs: Sequence[Saved]) -> list[Point]:
    import numpy

    sound = [{r.id: r for r in run.records if r.status is Status.OK} for run in runs]
    common = [cell for cell in sound[0] if all(cell in others for others in sound)]
    paired = [c for c in common if {one[c].baseline for one in sound} == {sound[0][c].baseline}]
    found = []
    for run, records in zip(runs, sound):
        series = {TIME: [(records[c].time_s or 0) / (sound[0][c].time_s or 1) for c in common]}
        for cell in paired:
            if speedup := records[cell].speedup:
                series.setdefault(f"speed-up of {records[cell].fuser}", []).append(speedup)
        for name, values in series.items():
            if values:
                spread = tuple(map(float, numpy.percentile(values, (5, 50, 95))))
                found.append(
                    Point(str(run.folder), name, len(values), geometric_mean(values), spread)
                )
    return found


def caveat(runs: Sequence[Saved]) -> str:
    kinds = kinds_of_machine(record for run in runs for record in run.records)
    if len(kinds) > 1:
        return (
            f"These runs come from unlike machines ({'; '.join(kinds)}), so compare only speed-ups."
        )
    return "Times of different runs were not taken in turns, so they drift with the machine."


def rows(runs: Sequence[Saved]) -> list[dict[str, str]]:
    return [
        {
            "series": escape_controls(point.series),
            "run": escape_controls(point.run),
            "cells": str(point.cells),
            "geometric mean": units.ratio_text(point.mean),
            **dict(zip(("p5", "p50", "p95"), map(units.ratio_text, point.percentiles))),
        }
        for point in sorted(points(runs), key=lambda point: point.series)
    ]
