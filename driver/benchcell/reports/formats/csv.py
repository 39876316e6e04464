"""CSV with a row for each cell, for spreadsheets and data frames."""

from __future__ import annotations

import csv
import dataclasses
import io
from collections.abc import Iterator, Sequence
from typing import Any

from ...ids import written
from ...results.bisects import Bisect
from ...results.comparisons import Comparison
from ...results.records import Record
from ...results.saved import Saved
from ...search.bisecting.outcomes import goal_of
from .. import history
from ..bisect_steps import readings_of, result_word
from ..text import escape_controls

# Fields that are left out, or spread over columns of their own.
_NOT_COPIED = (
    "format",
    "shape",
    "warnings",
    "speedup_interval",
    "accuracy",
    "evidence",
    "machine",
    "processes",
    "axes",
    "latency",
    "wall_latency",
    "causes",
)
_FIELDS = [field.name for field in dataclasses.fields(Record)]
# The fields after `log` are newer than the other columns. They go last, so that a script that
# reads columns by position keeps working.
_NEWER_FIELDS = _FIELDS[_FIELDS.index("log") + 1 :]
_GAP = "run_gap"  # the last column, if a folder is incomplete or a shard
_FORMULA_STARTS = ("=", "+", "-", "@")


def _record_row(record: Record) -> dict[str, Any]:
    row = {field: value for field, value in vars(record).items() if field not in _NOT_COPIED}
    row["speedup_low"], row["speedup_high"] = record.speedup_interval or (None, None)
    row["warnings"] = " ".join(warning.code for warning in record.warnings)
    for key in ("host", "cpu", "accelerator", "torch"):
        row[key] = (record.machine or {}).get(key)
    for name, latency in (("latency", record.latency), ("wall_latency", record.wall_latency)):
        row |= {f"{name}.{key}": value for key, value in vars(latency).items()} if latency else {}
    return row | {f"shape.{key}": value for key, value in record.shape.items()}


def _comparison_row(comparison: Comparison) -> dict[str, Any]:
    row = {key: getattr(comparison, key) for key in ("id", "verdict", "reason", "time_ratio")}
    row["time_ratio_low"], row["time_ratio_high"] = comparison.time_ratio_interval or (None, None)
    for side, record in (("base", comparison.base), ("head", comparison.head)):
        row[f"{side}_status"] = record.status if record else None
        row[f"{side}_time_s"] = record.time_s if record else None
    for name, change in comparison.metrics.items():
        row |= {f"{name}.{key}": getattr(change, key) for key in ("verdict", "base", "head")}
    return row


def _bisect_rows(record: Bisect) -> Iterator[dict[str, Any]]:
    """Yields a row for each cell of each step."""
    fault, _ = goal_of(record.for_)
    for number, step in enumerate(record.steps, 1):
        for cell, reading in readings_of(step):
            low, high = (reading and reading.interval) or (None, None)
            yield {
                "id": cell,
                "step": number,
                **{key: getattr(step, key) for key in ("purpose", "attempt", "base", "head")},
                "title": record.title(step.head),
                "metric": reading.metric if reading else step.metric,
                "result": result_word(step, reading, fault),
                "reason": reading.reason if reading else step.untestable,
                "ratio": reading and reading.ratio,
                "ratio_low": low,
                "ratio_high": high,
                "base_value": reading and reading.base,
                "head_value": reading and reading.head,
                "is_culprit": step.head in record.culprits,
            }


def _history_row(fields: dict[str, Any] | None) -> dict[str, Any]:
    """Returns a line's fields of the history, with its changes as text."""
    if fields is None:
        return {}
    changes = fields["changes"]
    return fields | {
        "changes": " | ".join(f"{change['kind']}: {change['text']}" for change in changes),
        "change_commands": "; ".join(filter(None, (change["command"] for change in changes))),
    }


def _safe(value: object) -> object:
    """Returns a value that a spreadsheet will not run as a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = escape_controls(str(value) if isinstance(value, str) else written(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def render(saved: Sequence[Saved]) -> str:
    """Renders all folders as one table, whose first column names the folder."""
    rows, added = [], history.line_fields(saved)
    history_columns: set[str] = set()
    for results in saved:
        folder_rows = [
            *map(_record_row, results.records),
            *map(_comparison_row, results.comparisons or ()),
            *(_bisect_rows(results.bisect) if results.bisect else ()),
        ]
        gap = {_GAP: results.gap_or_shard} if results.gap_or_shard else {}
        for row in folder_rows:
            night = _history_row(added.get((results.folder, row["id"])))
            history_columns.update(night)
            rows.append({"run": str(results.folder), **row, **night, **gap})
    columns = list(dict.fromkeys(column for row in rows for column in row))
    columns.sort(key=lambda column: column.partition(".")[0] in _NEWER_FIELDS)
    columns.sort(key=lambda column: (column == _GAP, column in history_columns))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_safe, columns))
    writer.writerows([_safe(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()
