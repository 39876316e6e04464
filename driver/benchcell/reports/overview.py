"""What `run` prints in place of a table that would not fit on one screen: a row for each group."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Sequence

from .. import units
from ..results.records import Record, Status
from ..results.saved import SavedNothing, SavedRun
from . import accuracy, cells, summary
from .document import Block, Column, Entry, Paragraph, Row, Table, Verbatim

_SCREEN_LINES, _FEWEST_FUSERS = 40, 3
_WIDE = 0.2


def is_needed(groups: Sequence[Sequence[Record]]) -> bool:
    """Whether the whole table is too long, and holds no figure that was specially asked for."""
    records = [record for group in groups for record in group]
    is_long = len(records) + len(groups) > _SCREEN_LINES
    is_wide = len(groups) > 1 and len(records) >= _FEWEST_FUSERS * len(groups)
    fusers = {tuple(record.fuser for record in group) for group in groups}
    has_more = any(record.latency or accuracy.text(record) for record in records)
    return is_long and is_wide and len(fusers) == 1 and not has_more


def blocks(
    groups: Sequence[Sequence[Record]], winners: Collection[str], saved: SavedRun | SavedNothing
) -> tuple[list[Block], cells.Footnotes]:
    """Returns the table with its legend, and its footnotes."""
    notes, rows = cells.Footnotes(saved), []
    columns = list(zip(*groups))
    unused = [own for own in columns if all(record.status is Status.SKIPPED for record in own)]
    for group in groups:
        entries = {"case": Entry(summary.heading(group[0]))}
        for record in (one for one, own in zip(group, columns) if own not in unused):
            entries[record.fuser] = Entry(_text(record, winners), marks=notes.add(record))
        rows.append(Row(entries))
    legend = "Speed-ups, or the time of a cell that has none."
    if any(record.speedup_interval for group in groups for record in group):
        legend += " ± is the 95% interval, and * is clearly fastest."
    if any(" ?" in row.text(Column(title)) for row in rows for title in row.entries):
        legend += f" ? is uncertain by over {_WIDE:.0%}."
    for own in unused:
        legend += f" {own[0].fuser} is skipped {''.join(dict.fromkeys(map(notes.add, own)))}."
    titles = [Column(title, is_text=title == "case") for title in rows[0].entries]
    command = shlex.join([*saved.program, "report", str(saved.folder)])
    return [Table(titles, rows), Paragraph(legend), Verbatim(command, "Every figure")], notes


def _text(record: Record, winners: Collection[str]) -> str:
    if record.status is not Status.OK:
        return str(record.status)
    text = units.ratio_text(record.speedup) or units.time_text(record.time_s)
    if record.speedup and record.speedup_interval:
        width = max(abs(end / record.speedup - 1) for end in record.speedup_interval)
        text += f" ±{max(width, 0.01):.0%}" if width < _WIDE else " ?"
    return "*" * (record.id in winners) + text
