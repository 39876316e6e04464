"""Plain text: the table that the command behind each folder printed."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.saved import Saved
from .. import comparison, findings, history, table
from ..grids import aligned
from ..text import wrapped


def _folder(saved: Saved) -> str:
    if saved.bisect:
        return findings.render_with_steps(saved.bisect)
    if saved.comparisons is None:
        text = table.render(
            saved.records, saved.folder, lambda record: saved.rerun(record.id), len(saved.missing)
        )
        return text + "".join(f"{line}\n" for fact in saved.header for line in wrapped(fact))
    return comparison.render(
        saved.comparisons,
        saved.header,
        saved.folder,
        saved.in_turns,
        len(saved.missing),
    )


def _history(runs: Sequence[Saved]) -> str:
    rows = history.rows(runs)
    lines = aligned(rows, ("series", "run")) if rows else ["There is none."]
    title = "History, over the cells that are ok in every run:"
    return "\n".join([title, *lines, *wrapped(history.caveat(runs))]) + "\n"


def render(saved: Sequence[Saved]) -> str:
    """Renders each folder, and then the history if there are several runs."""
    parts = list(map(_folder, saved))
    if len(runs := history.in_order(saved)) > 1:
        parts.append(_history(runs))
    return "\n".join(parts)
