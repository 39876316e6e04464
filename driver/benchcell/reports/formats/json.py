"""One JSON array of all records, comparisons and bisects."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.records import to_json
from ..rows import Sheet


def render(sheets: Sequence[Sheet]) -> str:
    lines = (row.data | sheet.labelled({}) for sheet in sheets for row in sheet.rows if row.data)
    return "[\n" + ",\n".join(map(to_json, lines)) + "\n]\n"
