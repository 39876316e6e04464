"""One HTML file that opens offline. This module gathers the facts, and page/ draws them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib import resources
from typing import Any

from ... import metrics, units
from ...errors import InputError
from ...results.bisects import Bisect, Finding
from ...results.causes import Cause
from ...results.records import Record, to_json
from ...results.saved import Saved
from .. import (
    accuracy,
    bisect_steps,
    causes,
    comparison,
    findings,
    headline,
    history,
    remarks,
    summary,
    table,
)
from ..columns import number_columns

_SCRIPTS = (
    "elements.js",
    "charts.js",
    "cells.js",
    "run.js",
    "comparison.js",
    "bisect.js",
    "history.js",
    "main.js",
)


def _calls_to_repay(record: Record, group: Sequence[Record]) -> int | None:
    """Returns the number of calls after which the time saved exceeds the extra compile time.

    None unless the cell is clearly faster than its baseline. The saving is computed from the
    speed-up, which was measured in turns, and not from the two cells' own times.
    """
    if not record.speedup or not record.time_s or record.compile_s is None:
        return None
    lowest_speedup = record.speedup_interval[0] if record.speedup_interval else record.speedup
    if lowest_speedup <= 1:
        return None
    baseline = next((other for other in group if other.id == record.baseline), None)
    baseline_compile_s = (baseline.compile_s or 0) if baseline else 0
    saved_per_call_s = record.time_s * (record.speedup - 1)
    return math.ceil(max(0, record.compile_s - baseline_compile_s) / saved_per_call_s)


def _repayment_remark(record: Record, group: Sequence[Record]) -> str:
    """Returns the words that follow a compile time in its chart."""
    calls = _calls_to_repay(record, group)
    if calls is None:
        return ", no clear saving" if record.speedup else ""
    if calls == 0:
        return ", ahead from the first call"
    two_digits = round(float(f"{calls:.2g}"))
    return f", repaid in {units.count_text(two_digits, 'call')}"


def _why(found: Sequence[Cause], title: str) -> dict[str, Any]:
    return {"heading": f"{title}: {causes.heading(found)}", "causes": list(map(causes.text, found))}


def _cell(record: Record, saved: Saved, group: Sequence[Record] = ()) -> dict[str, Any]:
    """Returns a record's fields, and its numbers as text by the title of their column."""
    shown = {metric.name: metric.text_of(record) for metric in metrics.METRICS}
    shown |= {column.title: column.text(record) for column in number_columns()}
    return {
        **vars(record),
        "processes": [process.samples_s for process in record.processes],
        "shown": shown,
        "snr_db": (record.accuracy or {}).get("snr_db"),
        "graph_breaks": remarks.graph_breaks(record),
        "failed_when": remarks.when_it_failed(record),
        "check_note": accuracy.note(record),
        "latency": remarks.latency_text(record),
        "unchecked": summary.is_unchecked(record),
        "bar_remarks": {metrics.COMPILE_TIME.name: _repayment_remark(record, group)},
        "why": None
        if record.explained_share is None
        else _why(record.causes, causes.title_of(record)),
        "log": saved.log_end(record),
        "rerun": saved.rerun(record.id),
    }


def _group(records: Sequence[Record], saved: Saved) -> dict[str, Any]:
    winner = summary.winner(records)
    return {
        "title": summary.heading(records[0]),
        "axes": " ".join(summary.axis_labels(records[0])),
        "winner": winner.fuser if winner else None,
        "cells": [_cell(record, saved, records) for record in records],
    }


def _bar_chart(metric: metrics.Metric) -> dict[str, Any]:
    better = "Lower" if metric.direction is metrics.Direction.LOWER_IS_BETTER else "Higher"
    return {
        "name": metric.name,
        "title": metric.label,
        "note": f"{metric.chart_note} {better} is better.",
        "field": metric.field,
        "unit": metric.unit,
    }


def _run(saved: Saved) -> dict[str, Any]:
    return {
        "groups": [_group(records, saved) for records in summary.by_group(saved.records)],
        "means": [
            {**vars(mean), "shown": units.ratio_text(mean.speedup)}
            for mean in summary.means(saved.records)
        ],
        "facts": [*filter(None, [saved.gap]), table.conditions(saved.records), *saved.header],
        "columns": [{"title": column.title, "field": column.field} for column in number_columns()],
        "charts": [_bar_chart(metric) for metric in metrics.METRICS if metric.chart_note],
    }


def _comparison(saved: Saved) -> dict[str, Any]:
    comparisons, thresholds = saved.comparisons or [], saved.info.thresholds or {}
    lines = [
        {
            "id": line.id,
            "verdict": line.verdict,
            "ratio": line.time_ratio,
            "interval": line.time_ratio_interval,
            "threshold": thresholds.get(line.id),
            "shown": comparison.numbers_of(line),
            "metrics": [
                change.text(name)
                for name, change in line.metrics.items()
                if name in metrics.GATE_METRICS
            ],
            "remarks": comparison.remarks(line),
            "why": None if line.explained_share is None else _why(line.causes, "Why"),
            "base": _cell(line.base, saved) if line.base else None,
            "head": _cell(line.head, saved) if line.head else None,
        }
        for line in comparison.worst_first(comparisons)
    ]
    facts = [*saved.header, *headline.totals(comparisons, saved.in_turns)]
    title = headline.headline(comparisons, saved.in_turns, len(saved.missing))
    return {"lines": lines, "facts": facts, "title": title}


def _finding(record: Bisect, finding: Finding) -> dict[str, Any]:
    if finding.doubt:
        note = f"{finding.doubt}. The suspects:"
        return {"title": "No culprit", "note": note, "lines": findings.suspects(record, finding)}
    return {
        "title": f"Culprit: {record.title(finding.suspects[0])}",
        "note": f"Confirmed against {record.title(finding.against or record.good)}",
        "lines": list(map(findings.effect_text, finding.effects)),
        "why": [
            _why(found, f"Why {effect.cell} changed")
            for effect in finding.effects
            if (found := findings.causes_of(record, finding, effect)) is not None
        ],
    }


def _bisect(record: Bisect) -> dict[str, Any]:
    return {
        "title": findings.headline(record),
        "facts": [
            f"bisect --for {record.for_}",
            f"good: {record.title(record.good)}",
            f"bad: {record.title(record.bad)}",
        ],
        "gaps": findings.gaps(record),
        "reason": findings.without_findings(record),
        "findings": [_finding(record, finding) for finding in record.findings],
        "charts": bisect_steps.charts(record),
        "steps": bisect_steps.rows(record),
    }


def _folder(saved: Saved) -> dict[str, Any]:
    if saved.bisect:
        return {"name": str(saved.folder), **_bisect(saved.bisect)}
    return {
        "name": str(saved.folder),
        "started": saved.info.started,
        "commit": saved.info.git_commit,
        **(_run(saved) if saved.comparisons is None else _comparison(saved)),
    }


def render(saved: Sequence[Saved]) -> str:
    """Renders a page that opens on the newest run, and has a menu of the other folders."""
    try:
        from plotly.offline import get_plotlyjs
    except ImportError:
        raise InputError("--format html needs Plotly (pip install plotly)") from None
    folders = list(map(_folder, history.shown_in_full(saved, with_latest=True)))
    data = {"folders": folders, "histories": history.page_facts(saved)}
    page = resources.files("benchcell.reports") / "page"
    before, _, after = (page / "page.html").read_text("utf-8").partition("<!-- content -->")
    facts = to_json(data).replace("<", "\\u003c")  # so that no text can close the script element
    scripts = "\n".join((page / name).read_text("utf-8") for name in _SCRIPTS)
    return (
        f'{before}<script id="facts" type="application/json">{facts}</script>\n'
        f"<script>{get_plotlyjs()}</script>\n<script>{scripts}</script>{after}"
    )
