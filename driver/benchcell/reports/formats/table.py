"""Plain text: the table that the command behind each folder printed."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.saved import Saved
from .. import comparison, findings, history, table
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


def render(saved: Sequence[Saved]) -> str:
    """Renders the history if there are several nights, and then each folder."""
    return "\n".join([*history.tables(saved), *map(_folder, history.shown_in_full(saved))])
