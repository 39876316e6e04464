"""Gathers the page of a run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ... import metrics, units
from ...results.fastest import Fastest
from ...results.records import Record, Status
from ...results.saved import Saved
from .. import fastest, summary, table
from ..columns import INTERVAL, SPEEDUP, number_columns
from . import axes, cell, metric_charts

# Each of these is written under the number that it belongs to, which keeps the table narrow.
_UNDER = {SPEEDUP.title: INTERVAL.title, metrics.TIME.name: metrics.MEAN_TIME.name, "p99": "p50"}
_ONLY_IN_DETAILS = ("p90", "max")


def facts(saved: Saved) -> dict[str, Any]:
    """Returns everything that page/run.js draws."""
    records, answers = saved.records, saved.answers
    groups, labelled = summary.by_group(records), axes.labelled_axes(records)
    counts = f"{units.count_text(len(records), 'cell')}: {summary.status_counts(records)}"
    return {
        "kind": "run",
        "title": _title_of_answers(answers) if answers else _title(groups),
        # In a search, a way that fails is only one that lost.
        "news": [] if saved.fastest else _news(records),
        "facts": [counts if records else "", table.conditions(records), *saved.header],
        "shape_keys": axes.shape_keys(records),
        "groups": [_group(group, labelled, saved, answers) for group in groups],
        "columns": _columns(),
        "charts": metric_charts.charts(),
    }


def _title(groups: Sequence[Sequence[Record]]) -> str:
    """Says which fuser is the fastest most often."""
    records = [record for group in groups for record in group]
    ok = [record for record in records if record.status is Status.OK]
    winners = list(filter(None, map(summary.winner, groups)))
    if not ok:
        return "No cell is ok" if records else "No cell has finished"
    if not any(record.speedup for record in ok):
        return f"{units.count_text(len(ok), 'cell')} timed"
    if not any(record.speedup_interval for record in ok):
        return "A quick run: speed-ups without intervals"
    if not winners:
        return "No fuser is clearly fastest"
    if len(groups) == 1:
        (winner,) = winners
        gain = f", {units.ratio_text(winner.speedup)} over {winner.baseline_fuser}"
        return f"{winner.fuser} is fastest{gain if winner.speedup else ''}"
    wins = Counter(record.fuser for record in winners)
    most = max(wins.values())
    leaders = [fuser for fuser in wins if wins[fuser] == most]
    verb = "is" if len(leaders) == 1 else "are each"
    return f"{' and '.join(leaders)} {verb} fastest in {most:,} of {len(groups):,} cases"


def _title_of_answers(answers: Sequence[Fastest]) -> str:
    """Says what `fastest` found."""
    winners = Counter(answer.fuser for answer in answers if answer.fuser)
    if not winners:
        return "No way wins"
    ((way, wins),), first = winners.most_common(1), answers[0]
    if len(answers) > 1:
        if list(winners.values()).count(wins) > 1:
            return f"The fastest way for each of {len(answers):,} cases"
        return f"{way} is fastest in {wins:,} of {len(answers):,} cases"
    if way == first.baseline_fuser or not first.speedup:
        return f"{way} is fastest"
    return f"{way} is fastest, {units.ratio_text(first.speedup)} over {first.baseline_fuser}"


def _news(records: Sequence[Record]) -> list[dict[str, str]]:
    counts = [
        (sum(record.status.failed for record in records), "failed", "bad"),
        (sum(record.status is Status.FALLBACK for record in records), "fell back to eager", "odd"),
        (sum(bool(record.warnings) for record in records), "with warnings", "odd"),
    ]
    return [
        {"text": f"{units.count_text(count, 'cell')} {what}", "tone": tone}
        for count, what, tone in counts
        if count
    ]


def _group(
    records: Sequence[Record], labelled: Sequence[str], saved: Saved, answers: Sequence[Fastest]
) -> dict[str, Any]:
    shape, settings = axes.shape_of(records[0]), axes.settings_of(records[0], labelled)
    winner, by_id = summary.winner(records), {record.id: record for record in records}
    answer = next((one for one in answers if one.group == records[0].group), None)
    cells = [
        {
            **cell.facts(record, saved),
            "axes": {
                **axes.values_of(record),
                "status": record.status,
                "warning": [warning.code for warning in record.warnings],
            },
            "interval": record.speedup_interval,
            "over": summary.baseline_label(record, by_id.get(record.baseline or "")),
            "settings": " ".join(summary.axis_labels(record)),
            "outcome": answer and fastest.outcome(record, answer),
            "is_winner": record is winner,
            "is_unchecked": summary.is_unchecked(record),
            "marks": metric_charts.marks(record, records),
            "profile": None if record.explained_share is None else cell.profile(record.causes),
            "rerun": saved.rerun(record.id),
        }
        for record in records
    ]
    return {
        "benchmark": records[0].benchmark,
        "shape": shape,
        "settings": settings,
        "parts": [*(f"{key}={text}" for key, text in shape.items()), *settings],
        "cells": cells,
        "answer": answer and _answer(answer, records),
    }


def _answer(answer: Fastest, records: Sequence[Record]) -> dict[str, Any]:
    return {
        "baseline": answer.baseline_fuser,
        "sentences": fastest.sentences(answer, records),
        "not_tried": fastest.not_tried(answer),
    }


def _columns() -> list[dict[str, str | None]]:
    left_out = (*_UNDER.values(), *_ONLY_IN_DETAILS)
    return [
        {"title": column.title, "field": column.field, "under": _UNDER.get(column.title)}
        for column in number_columns()
        if column.title not in left_out
    ]
