"""Turns a history into data: the facts of the HTML page, and fields for CSV and JSON lines."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from ..analysis.history import overall
from ..analysis.history.analysis import History
from ..analysis.history.changes import Change
from ..analysis.history.gaps import state_of
from ..analysis.history.series import Series
from ..analysis.history.tracks import OUTPUTS
from . import history_wording as wording


def _digits(value: float) -> float:
    return float(f"{value:.5g}")


def _chart(series: Series, history: History) -> dict[str, Any]:
    """Returns the series' points by night. Each chain is drawn as a line of its own."""
    track, levels = series.track, wording.levels(series)
    fitted = wording.levels(series, fitted=True)

    def point(night: int) -> dict[str, Any]:
        reading, level = series.readings[night], levels[night]
        scale = level / math.exp(reading.value) if reading.interval else 1
        return {
            "night": night,
            "level": _digits(level),
            "fitted": _digits(fitted[night]),
            "interval": reading.interval and [_digits(end * scale) for end in reading.interval],
            "text": wording.level_text(series, level, history),
        }

    return {
        "metric": wording.series_name(series),
        "axis": "count" if track.is_count else "ratio" if history.is_paired else track.name,
        # A number of outputs would mean nothing, so their two levels have names.
        "names": [wording.level_text(series, n, history) for n in (0, 1) if track is OUTPUTS],
        "smallest": track.smallest,
        "isAdvice": track.is_advice,
        "chains": [list(map(point, chain.nights)) for chain in series.chains],
        "changes": [
            {
                "kind": change.kind,
                "since": change.since,
                "night": change.night,
                "isWorse": change.is_worse,
                "text": wording.percent(change.ratio) if change.ratio else "",
            }
            for change in history.changes_by_cell.get(series.cell, ())
            if change.track is track
        ],
    }


def _change_row(change: Change, history: History) -> dict[str, Any]:
    return {
        "cell": change.cell,
        "isWorse": change.is_worse,
        "size": f"{wording.metric(change)} {wording.size(change)}",
        "when": wording.when(change, history),
        "commits": wording.commits(change),
        "remarks": wording.remarks(change, history),
        "command": wording.command(change, history),
    }


def page_facts(history: History) -> dict[str, Any]:
    """Returns what page/history.js draws."""
    return {
        "title": wording.headline(history),
        "isPaired": history.is_paired,
        "notes": wording.notes(history),
        "groups": [
            {"heading": heading, "changes": [_change_row(change, history) for change in changes]}
            for heading, changes in wording.by_heading(history).items()
        ],
        "gaps": history.gaps,
        "nights": wording.night_rows(history),
        "slots": history.slots,
        "cells": [
            {
                "id": cell,
                "charts": [_chart(series, history) for series in wording.charted(history, cell)],
                "states": [state_of(night, cell) for night in history.nights],
            }
            for cell in wording.cells_in_order(history)
        ],
        "overall": [] if history.is_paired else overall.points(history.nights),
    }


def _change_fields(change: Change, history: History) -> dict[str, Any]:
    before, after = change.amounts or (None, None)
    return {
        "kind": change.kind,
        "metric": change.track.name,
        "verdict": "worse" if change.is_worse else "better",
        "advice": change.track.is_advice,
        "ratio": change.ratio,
        "interval": change.interval,
        "before": before,
        "after": after,
        "good": change.good.commit,
        "bad": change.bad.commit,
        "command": wording.command(change, history),
        "text": "; ".join([wording.sentence(change, history), *wording.remarks(change, history)]),
    }


def line_fields(history: History) -> dict[tuple[Path, str], dict[str, Any]]:
    """Returns the fields that the history adds to each saved line, by its folder and id."""
    fields: dict[tuple[Path, str], dict[str, Any]] = {}
    for cell, all_series in history.series.items():
        chained = wording.levels(all_series[0]) if history.is_paired and all_series else {}
        for i, night in enumerate(history.nights):
            changes = [c for c in history.changes_by_cell.get(cell, ()) if c.night == i]
            line: dict[str, Any] = {"commit": night.head.commit}
            if night.base:
                line |= {"base_commit": night.base.commit, "chained_time_ratio": chained.get(i)}
            line["changes"] = [_change_fields(change, history) for change in changes]
            for saved in night.folders:
                fields[saved.folder, cell] = {"started": saved.info.started, **line}
    return fields
