"""Lists the charts under "Other metrics", and gives each cell its mark in them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from ... import metrics, units
from ...results.records import Record
from .. import accuracy

_LATENCY, _ACCURACY = "latency", "accuracy"


def charts() -> list[dict[str, Any]]:
    """Returns the charts in order. Those with bars come first."""
    charted = [metric for metric in metrics.METRICS if metric.chart_note]
    rows = [
        _chart(metric.name, metric.label, _note(metric), metric.unit, _spans_decades(metric))
        for metric in sorted(charted, key=_spans_decades)
    ]
    latency = "Single calls: the dot is the median, and the line reaches the figure in brackets."
    noise = "The signal-to-noise ratio against eager. Higher is better."
    return [
        *rows,
        _chart(_LATENCY, _LATENCY, latency, "s", is_logarithmic=True),
        _chart(_ACCURACY, _ACCURACY, noise, "dB", is_logarithmic=False),
    ]


def _spans_decades(metric: metrics.Metric) -> bool:
    """Whether a metric grows with the size of a call, so that bars would hide the small ones."""
    return metric is not metrics.COMPILE_TIME and metric.unit != "B"


def _note(metric: metrics.Metric) -> str:
    better = "Lower" if metric.direction is metrics.Direction.LOWER_IS_BETTER else "Higher"
    return f"{metric.chart_note} {better} is better."


def _chart(name: str, label: str, note: str, unit: str, is_logarithmic: bool) -> dict[str, Any]:
    return {
        "name": name,
        "title": label.capitalize(),
        "note": note,
        "unit": unit.removeprefix("items"),  # each model names its own items
        "is_logarithmic": is_logarithmic,
    }


def marks(record: Record, group: Sequence[Record]) -> dict[str, dict[str, Any]]:
    """Returns the record's mark in each chart in which it has one, by the chart's name."""
    found: dict[str, dict[str, Any]] = {}
    for metric in metrics.METRICS:
        value = metric.value_of(record)
        if metric.chart_note and value is not None and (value or not _spans_decades(metric)):
            remark = _remark(metric, value, record, group)
            found[metric.name] = {"value": value, "text": metric.text_of(record), "remark": remark}
    if (latency := record.latency) and latency.p50_s:
        name, tail_s = ("p99", latency.p99_s) if latency.p99_s else ("max", latency.max_s)
        found[_LATENCY] = {
            "value": latency.p50_s,
            "range": (latency.p50_s, tail_s),
            "text": units.time_text(latency.p50_s),
            "remark": f"{name} {units.time_text(tail_s)}",
        }
    snr_db = (record.accuracy or {}).get("snr_db")
    if snr_db is not None and "dB" in accuracy.text(record):
        found[_ACCURACY] = {"value": snr_db, "text": accuracy.text(record)}
    return found


def _remark(metric: metrics.Metric, value: float, record: Record, group: Sequence[Record]) -> str:
    if metric is metrics.COMPILE_TIME:
        return _repayment(record, group)
    if metric is metrics.MEAN_TIME and record.time_s:
        return f"{value / record.time_s - 1:+.0%} on the median"
    if metric is metrics.DEVICE_TIME and record.time_s:
        return f"{value / record.time_s:.0%} of the time"
    return ""


def _repayment(record: Record, group: Sequence[Record]) -> str:
    """Says after how many calls the time saved exceeds the extra compile time.

    The saving is computed from the speed-up, which was measured in turns, and not from the two
    cells' own times.
    """
    if not record.speedup or not record.time_s or record.compile_s is None:
        return ""
    if (record.speedup_interval[0] if record.speedup_interval else record.speedup) <= 1:
        return "no clear saving"
    baseline = next((other for other in group if other.id == record.baseline), None)
    baseline_compile_s = (baseline.compile_s or 0) if baseline else 0
    saved_per_call_s = record.time_s * (record.speedup - 1)
    calls = math.ceil(max(0, record.compile_s - baseline_compile_s) / saved_per_call_s)
    if calls == 0:
        return "ahead from the first call"
    return f"repaid in {units.count_text(round(float(f'{calls:.2g}')), 'call')}"
