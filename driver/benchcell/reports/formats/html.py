"""One file that opens offline. This gathers the facts; page/ draws them with Plotly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib import resources
from typing import Any

from ... import units
from ...errors import InputError
from ...results.records import Record, to_json
from ...results.saved import Saved
from .. import comparison, history, summary, table

_SCRIPTS = ("elements.js", "charts.js", "cells.js", "run.js", "comparison.js", "main.js")


def _calls_to_earn_back(record: Record, group: Sequence[Record]) -> int | None:
    """Only where the fuser is surely faster. The saving comes from the paired turns."""
    low = (record.speedup_interval or (record.speedup or 0,))[0]
    if low <= 1 or not (record.speedup and record.time_s) or record.compile_s is None:
        return None
    anyway_s = next((r.compile_s for r in group if r.id == record.baseline), None) or 0
    return math.ceil(max(0, record.compile_s - anyway_s) / (record.time_s * (record.speedup - 1)))


def _cell(record: Record, saved: Saved, group: Sequence[Record] = ()) -> dict[str, Any]:
    shown = {
        "time": units.time_text(record.time_s),
        "speedup": units.ratio_text(record.speedup),
        "interval": units.interval_text(record.speedup_interval),
        "compile": units.compile_text(record.compile_s),
        "memory": units.size_text(record.peak_memory_bytes),
        "traffic": units.rate_text(record.bytes_per_s, "B"),
        "compute": units.rate_text(record.flops_per_s, "FLOP"),
    }
    return {
        **vars(record),
        "processes": [process.samples_s for process in record.processes],
        "shown": shown,
        "earn_back": _calls_to_earn_back(record, group),
        "log": saved.log_end(record),
        "rerun": saved.rerun(record.id),
    }


def _run(saved: Saved) -> dict[str, Any]:
    groups = [
        {
            "title": summary.heading(group[0]),
            "axes": " ".join(group[0].id.split("/")[3:]),
            "winner": getattr(summary.winner(group), "fuser", None),
            "cells": [_cell(record, saved, group) for record in group],
        }
        for group in summary.by_group(saved.records)
    ]
    means = [
        {**vars(m), "shown": units.ratio_text(m.speedup)} for m in summary.means(saved.records)
    ]
    return {
        "groups": groups,
        "means": means,
        "facts": [" ".join(table.footer(saved.records)[:-1]), *saved.header],
    }


def _comparison(saved: Saved) -> dict[str, Any]:
    found = saved.comparisons or []
    lines = [
        {
            "id": line.id,
            "verdict": line.verdict,
            "ratio": line.time_ratio,
            "interval": line.time_ratio_interval,
            "threshold": (saved.info.thresholds or {}).get(line.id),
            "shown": list(comparison.row_of(line, saved.in_turns).values()),
            "remarks": comparison.remarks(line),
            "base": line.base and _cell(line.base, saved),
            "head": line.head and _cell(line.head, saved),
        }
        for line in comparison.worst_first(found)
    ]
    facts = [*saved.header, *comparison.totals(found, saved.in_turns)]
    return {"lines": lines, "facts": facts, "title": comparison.headline(found)}


def render(saved: Sequence[Saved]) -> str:
    try:
        from plotly.offline import get_plotlyjs
    except ImportError:
        raise InputError("--format html needs Plotly (pip install plotly)") from None
    runs = history.in_order(saved)
    newest_first = [*reversed(runs), *(one for one in saved if one.comparisons is not None)]
    data: dict[str, Any] = {
        "folders": [
            {
                "name": str(one.folder),
                "started": one.info.started,
                "commit": one.info.git_commit,
                **(_run(one) if one.comparisons is None else _comparison(one)),
            }
            for one in newest_first
        ]
    }
    if len(runs) > 1:
        data["history"] = {"points": history.points(runs), "caveat": history.caveat(runs)}
    page = resources.files("benchcell.reports") / "page"
    before, _, after = (page / "page.html").read_text("utf-8").partition("<!-- content -->")
    facts = to_json(data).replace("<", "\\u003c")  # so that no text can end the script
    scripts = "\n".join((page / name).read_text("utf-8") for name in _SCRIPTS)
    return (
        f'{before}<script id="facts" type="application/json">{facts}</script>\n'
        f"<script>{get_plotlyjs()}</script>\n<script>{scripts}</script>{after}"
    )
