"""GitHub-flavoured Markdown, with a row for every cell."""

from __future__ import annotations

from collections.abc import Sequence

from ... import units
from ...results.saved import Saved
from .. import causes, comparison, fastest, findings, history, summary, table
from ..grids import Row, markdown_table, without_empty_columns
from ..text import escape_markdown


def _table(rows: Sequence[Row]) -> list[str]:
    escaped = [{title: escape_markdown(text) for title, text in row.items()} for row in rows]
    return markdown_table(without_empty_columns(escaped))


def _run(run: Saved) -> str:
    notes, rows, leads = table.Notes(), [], []
    answers = {answer.group: answer for answer in run.answers}
    for group in summary.by_group(run.records):
        heading = summary.heading(group[0])
        own = [{"cell": heading, **row} for row in table.rows_of(group, notes)]
        if answer := answers.get(group[0].group):
            leads += [
                escape_markdown(f"{heading}: {' '.join(fastest.sentences(answer, group))}"),
                "",
            ]
            # The quickest way need not be the search's winner, since it may lose precision.
            for row, record in zip(own, group):
                marks = "".join(row["status"].partition(" [")[1:])
                row["status"] = fastest.outcome(record, answer) + marks
        rows += own
    facts = [
        f"{mean.fuser}: {units.ratio_text(mean.speedup)} over {mean.baseline}, geometric mean of "
        + table.coverage(mean, len(run.missing))
        for mean in summary.means(run.records)
    ]
    facts += [*notes.texts(), *table.footer(run.records, len(run.missing)), *run.header]
    title = f"### benchcell: {escape_markdown(str(run.folder))}"
    if run.gap:
        title += f" ({run.gap})"
    bullets = [f"- {escape_markdown(fact)}" for fact in facts]
    lines = [title, "", *leads, *_table(rows), "", *bullets, ""]
    for record in run.records:
        if record.explained_share is not None:
            lines += causes.markdown(record.causes, causes.title_of(record))
    return "\n".join(lines) + "\n"


def _folder(saved: Saved) -> str:
    if saved.bisect:
        return findings.markdown(saved.bisect)
    if saved.comparisons is None:
        return _run(saved)
    return comparison.markdown(
        saved.comparisons,
        saved.header,
        saved.in_turns,
        most_bytes=None,
        rerun=(saved.info.rerun or ()) if saved.in_turns else (),
        missing=len(saved.missing),
    )


def render(saved: Sequence[Saved]) -> str:
    """Renders the history if there are several nights, and then each folder."""
    return "".join([*history.markdown(saved), *map(_folder, history.shown_in_full(saved))])
