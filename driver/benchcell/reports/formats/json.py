"""One JSON array of all records, comparisons and bisects."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.records import to_json
from ...results.saved import Saved
from .. import history


def render(saved: Sequence[Saved]) -> str:
    """Renders each saved line with one more key, `run`, which names its folder.

    The lines of an incomplete folder or a shard also have `run_gap`, which says what it lacks.
    Those of a history also have their night's date and commit, and their changes.
    """
    lines, added = [], history.line_fields(saved)
    for results in saved:
        items = [vars(line) for line in (*results.records, *(results.comparisons or ()))]
        items += [results.bisect.to_dict()] if results.bisect else []
        run = {"run": str(results.folder)} | (
            {"run_gap": results.gap_or_shard} if results.gap_or_shard else {}
        )
        lines += [
            to_json(item | run | added.get((results.folder, item.get("id", "")), {}))
            for item in items
        ]
    return "[\n" + ",\n".join(lines) + "\n]\n"
