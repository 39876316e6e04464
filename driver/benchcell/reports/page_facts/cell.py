"""Describes one record: its numbers as text, and the details that its row opens onto."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ... import metrics
from ...results.causes import Cause
from ...results.records import Record
from ...results.saved import Saved
from .. import accuracy, causes, remarks
from ..columns import number_columns

# With every sample, the page of 1,000 cells would be too large to send.
_MOST_SAMPLES = 240  # of a cell
_FEWEST_OF_A_PROCESS = 5


def facts(record: Record, saved: Saved) -> dict[str, Any]:
    """Returns what every kind of page knows about a record."""
    shown = {column.title: column.text(record) for column in number_columns()}
    shown |= {metric.name: metric.text_of(record) for metric in metrics.METRICS}
    values = {
        **{metric.field: metric.value_of(record) for metric in metrics.METRICS},
        **(vars(record.latency) if record.latency else {}),
        "speedup": record.speedup,
        "snr_db": (record.accuracy or {}).get("snr_db"),
        "graph_breaks": remarks.graph_breaks(record),
    }
    all_samples = [process.samples_s for process in record.processes if process.samples_s]
    most = max(_MOST_SAMPLES // max(len(all_samples), 1), _FEWEST_OF_A_PROCESS)
    return {
        "id": record.id,
        "fuser": record.fuser,
        "status": record.status,
        "reason": record.reason,
        "failed_when": remarks.when_it_failed(record),
        "warnings": record.warnings,
        "shown": {title: text for title, text in shown.items() if text},
        "values": {field: value for field, value in values.items() if value is not None},
        "check_note": accuracy.note(record),
        "latency": remarks.latency_text(record),
        "samples": [_thinned(samples, most) for samples in all_samples],
        "are_samples_thinned": any(len(samples) > most for samples in all_samples),
        "evidence": record.evidence,
        "accuracy": record.accuracy,
        "log": saved.log_end(record),
    }


def _thinned(samples: Sequence[float], most: int) -> list[float]:
    """Takes evenly spaced ranks, which keeps the shape of the distribution and both extremes."""
    ordered = sorted(samples)
    if len(ordered) > most:
        ordered = [ordered[round(i * (len(ordered) - 1) / (most - 1))] for i in range(most)]
    return [float(f"{sample:.4g}") for sample in ordered]


def profile(found: Sequence[Cause]) -> dict[str, Any]:
    """Describes the causes of one cell's slow-down."""
    rows = []
    for cause in found:
        text, _, facts = causes.text(cause).removeprefix(f"{cause.location}: ").partition("; ")
        rows.append(
            {"location": cause.location, "text": text, "facts": facts, "share": cause.share}
        )
    return {"heading": causes.heading(found), "causes": rows}
