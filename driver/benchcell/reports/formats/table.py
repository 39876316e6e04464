"""Plain text: the table that the command behind each folder printed."""

from __future__ import annotations

from collections.abc import Sequence

from ...results.saved import Saved
from .. import comparison, fastest, findings, history, table
from ..text import wrapped


def _run(saved: Saved) -> str:
    """Renders the answers of a search, and the records that have none as a plain run."""
    answers, facts, texts = saved.answers, saved.header, []
    answered = {answer.group for answer in answers}
    others = [record for record in saved.records if record.group not in answered]
    if answers:
        texts.append(fastest.render(answers, saved.records, saved.folder))
    if others or not answers:
        missing = 0 if answers else len(saved.missing)
        texts.append(table.render(others, saved.folder, lambda r: saved.rerun(r.id), missing))
    if saved.gap and (answers or (saved.info.planned_cases and not saved.missing)):
        facts.append(saved.gap.capitalize())
    return "\n".join(texts) + "".join(f"{line}\n" for fact in facts for line in wrapped(fact))


def _folder(saved: Saved) -> str:
    if saved.bisect:
        return findings.render_with_steps(saved.bisect)
    if saved.comparisons is None:
        return _run(saved)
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
