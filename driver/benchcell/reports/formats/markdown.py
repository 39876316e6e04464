"""GitHub-flavoured Markdown, with every cell."""

from __future__ import annotations

from collections.abc import Sequence

from ... import units
from ...results.saved import Saved
from .. import comparison, history, summary, table
from ..text import escaped


def _table(rows: Sequence[dict[str, str]]) -> list[str]:
    columns = [column for column in (rows[0] if rows else ()) if any(row[column] for row in rows)]
    body = [[escaped(row[column]) for column in columns] for row in rows]
    return [
        f"| {' | '.join(cells)} |" for cells in (columns, ["---"] * len(columns), *body) if cells
    ]


def _run(saved: Saved) -> str:
    notes, rows = table.Notes(), []
    for group in summary.by_group(saved.records):
        rows += [{"cell": summary.heading(group[0]), **row} for row in table.rows_of(group, notes)]
    facts = [
        f"{mean.fuser}: {units.ratio_text(mean.speedup)} over {mean.baseline}, geometric mean of "
        f"{mean.cells:,} of its {units.count_text(mean.planned, 'cell')}"
        for mean in summary.means(saved.records)
    ]
    facts += [f"[{number}] {remark}" for number, remark in enumerate(notes.cells, 1)]
    facts += [" ".join(table.footer(saved.records)), *saved.header]
    title = f"### benchcell: {escaped(str(saved.folder))}"
    return "\n".join(
        [title, "", *_table(rows), "", *(f"- {escaped(fact)}" for fact in facts), "", ""]
    )


def render(saved: Sequence[Saved]) -> str:
    parts = [
        _run(one)
        if one.comparisons is None
        else comparison.markdown(one.comparisons, one.header, one.in_turns, most_bytes=None)
        for one in saved
    ]
    if len(runs := history.in_order(saved)) > 1:
        lines = ["### History, over the cells that are ok in every run", ""]
        lines += [*_table(history.rows(runs)), "", escaped(history.caveat(runs)), ""]
        parts.append("\n".join(lines))
    return "".join(parts)
