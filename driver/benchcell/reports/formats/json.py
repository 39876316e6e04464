"""One JSON array of all records and comparisons."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.records import to_json
from ...results.saved import Saved


def render(saved: Sequence[Saved]) -> str:
    """Renders each saved line with one more key, `run`, which names its folder."""
    lines = [
        to_json({**vars(line), "run": str(results.folder)})
        for results in saved
        for line in (*results.records, *(results.comparisons or ()))
    ]
    return "[\n" + ",\n".join(lines) + "\n]\n"
