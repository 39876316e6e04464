"""Gathers the page of a comparison."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...metrics import GATE_METRICS, OUTPUT_GATE
from ...results.comparisons import Comparison
from ...results.metric_changes import MetricChange, MetricVerdict
from ...results.saved import Saved
from .. import comparison, headline
from . import axes, cell


def facts(saved: Saved) -> dict[str, Any]:
    """Returns everything that page/comparison.js draws."""
    lines = saved.comparisons or []
    first, *others = headline.news(lines, saved.in_turns, len(saved.missing))
    news = others if first.title == first.text else [first, *others]
    records = [record for line in lines for record in (line.base, line.head) if record]
    return {
        "kind": "comparison",
        "title": first.title[0].upper() + first.title[1:],
        "news": [part for part in news if part.text != saved.gap],  # that has a banner
        "facts": [*saved.header, *(headline.totals(lines, saved.in_turns) if lines else ())],
        "in_turns": saved.in_turns,
        "shape_keys": axes.shape_keys(records),
        "metrics": _metric_columns(lines),
        "lines": [_line(line, saved) for line in comparison.worst_first(lines)],
    }


def _line(line: Comparison, saved: Saved) -> dict[str, Any]:
    sides = [record for record in (line.head, line.base) if record]
    is_unjudged = not saved.in_turns and headline.is_far_slower_by_advice(line)
    verdict = "time not judged" if is_unjudged else line.verdict
    codes = {warning.code: None for record in sides for warning in record.warnings}
    return {
        "id": line.id,
        "axes": {
            **(axes.values_of(sides[0]) if sides else {}),
            "verdict": verdict,
            "warning": list(codes),
        },
        "verdict": verdict,
        "time_verdict": (line.time_verdict or line.verdict) if saved.in_turns else None,
        "ratio": line.time_ratio,
        "interval": line.time_ratio_interval,
        "threshold": (saved.info.thresholds or {}).get(line.id),
        "shown": comparison.numbers_of(line),
        "metrics": {
            name: _change(name, change)
            for name, change in line.metrics.items()
            if name in GATE_METRICS
        },
        "remarks": comparison.remarks(line),
        "profile": None if line.explained_share is None else cell.profile(line.causes),
        "base": cell.facts(line.base, saved) if line.base else None,
        "head": cell.facts(line.head, saved) if line.head else None,
        "rerun": saved.rerun(line.id),
    }


def _is_too_small_to_count(name: str, change: MetricChange) -> bool:
    """Whether a ratio passes only because its amounts are small, so that alone it would alarm."""
    metric = GATE_METRICS[name]
    if change.ratio is None or change.base is None or change.head is None:
        return False
    return (
        change.verdict is MetricVerdict.SAME
        and abs(change.ratio - 1) > (metric.threshold or 0)
        and abs(change.head - change.base) < metric.smallest_change
    )


def _change(name: str, change: MetricChange) -> dict[str, Any]:
    """Describes one metric of one cell, in full and in the few characters of a table's entry."""
    metric, size = GATE_METRICS[name], change.ratio
    if metric is OUTPUT_GATE:
        short = "changed" if change.verdict is MetricVerdict.WORSE else change.verdict.value
        size = float(change.verdict is not MetricVerdict.SAME)
    elif _is_too_small_to_count(name, change):
        short, size = change.verdict.value, 1.0
    elif size is not None:
        short = f"{size:.3g}x" if size >= 3 else f"{size - 1:+.0%}".replace("-0%", "+0%")
    elif change.base is not None and change.head is not None:
        size, short = change.head - change.base, metric.text(change.head)
        if change.verdict is not MetricVerdict.SAME:
            short = f"{metric.text(change.base)} → {short}"
    else:
        short = change.verdict.value
    if change.verdict is MetricVerdict.INCONCLUSIVE and change.ratio:
        short += "?"
    tones = {MetricVerdict.BETTER: "good", MetricVerdict.WORSE: "bad" if change.gated else "odd"}
    return {
        "verdict": change.verdict,
        "tone": tones.get(change.verdict, ""),
        "size": size,
        "short": short,
        "text": change.text(name),
    }


def _metric_columns(lines: Sequence[Comparison]) -> list[dict[str, str]]:
    columns = []
    for name in GATE_METRICS:
        if gated := {line.metrics[name].gated for line in lines if name in line.metrics}:
            gating = "partly gated" if len(gated) > 1 else "gated" if True in gated else "not gated"
            columns.append({"name": name, "gating": gating})
    return columns
