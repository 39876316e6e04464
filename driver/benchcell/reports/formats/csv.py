"""A row for each cell, for spreadsheets and data frames."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from typing import Any

from ...ids import written
from ...results.comparisons import Comparison
from ...results.records import Record
from ...results.saved import Saved
from ..text import escape_controls

_NESTED = ("format", "shape", "warnings", "speedup_interval", "accuracy", "evidence", "machine")


def _record(record: Record) -> dict[str, Any]:
    row = {k: v for k, v in vars(record).items() if k not in (*_NESTED, "processes")}
    row["speedup_low"], row["speedup_high"] = record.speedup_interval or (None, None)
    row["warnings"] = " ".join(warning.code for warning in record.warnings)
    row |= {key: (record.machine or {}).get(key) for key in ("host", "cpu", "accelerator", "torch")}
    return row | {f"shape.{key}": value for key, value in record.shape.items()}


def _comparison(line: Comparison) -> dict[str, Any]:
    row = {key: getattr(line, key) for key in ("id", "verdict", "reason", "time_ratio")}
    row["time_ratio_low"], row["time_ratio_high"] = line.time_ratio_interval or (None, None)
    for side, record in (("base", line.base), ("head", line.head)):
        row |= {f"{side}_{key}": record and getattr(record, key) for key in ("status", "time_s")}
    return row


def _cell(value: Any) -> Any:
    if value is None or type(value) in (int, float):
        return value
    text = escape_controls(str(value) if isinstance(value, str) else written(value))
    # A spreadsheet would run these as formulas.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def render(saved: Sequence[Saved]) -> str:
    rows = [
        {"run": str(one.folder), **row}
        for one in saved
        for row in (*map(_record, one.records), *map(_comparison, one.comparisons or ()))
    ]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()
