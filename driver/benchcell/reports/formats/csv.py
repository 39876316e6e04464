"""CSV with a row for each cell, for spreadsheets and data frames."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence

from ...ids import written
from ..rows import Sheet
from ..text import escape_controls

_FORMULA_STARTS = ("=", "+", "-", "@")


def _safe(value: object) -> object:
    """Returns a value that a spreadsheet will not run as a formula."""
    if value is None or type(value) in (int, float):
        return value
    text = escape_controls(str(value) if isinstance(value, str) else written(value))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def render(sheets: Sequence[Sheet]) -> str:
    """Renders all folders as one table, whose first column names the folder."""
    rows = [sheet.labelled(row.flat) for sheet in sheets for row in sheet.rows if row.flat]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_safe, columns))
    writer.writerows([_safe(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()
