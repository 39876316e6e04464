"""What the command that made each folder printed, and the history of several runs."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.saved import Saved
from .. import comparison, history, table
from ..text import escape_controls, wrapped


def _one(saved: Saved) -> str:
    if saved.comparisons is None:
        text = table.render(saved.records, saved.folder, lambda record: saved.rerun(record.id))
        return text + "".join(f"{escape_controls(line)}\n" for line in saved.header)
    return comparison.render(saved.comparisons, saved.header, saved.folder, saved.in_turns)


def render(saved: Sequence[Saved]) -> str:
    parts, runs = [_one(one) for one in saved], history.in_order(saved)
    if len(runs) > 1:
        rows = history.rows(runs)
        lines = table.aligned(rows, ("series", "run")) if rows else ["There is none."]
        title = "History, over the cells that are ok in every run:"
        parts.append("\n".join([title, *lines, *wrapped(history.caveat(runs)), ""]))
    return "\n".join(parts)
