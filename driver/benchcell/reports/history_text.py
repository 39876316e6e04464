"""Renders a history for the terminal and as Markdown."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence

from .. import units
from ..analysis.history import overall
from ..analysis.history.analysis import History
from ..analysis.history.gaps import MISSING, NOT_RUN, state_of
from ..analysis.history.series import Series
from . import history_wording as wording
from .grids import Row, aligned, markdown_table, without_empty_columns
from .text import WIDTH, escape_controls, escape_markdown, shortened, terminal_width, wrapped

_BARS = "▁▂▃▄▅▆▇█"
_MARKS = {None: ".", MISSING: "?", NOT_RUN: ".", "skipped": "."}  # any other state is a failure
_LEGEND = "x failed or has no base, ? missing, . skipped or not run"
_MOST_SLOTS, _FEWEST_SLOTS, _SHORTEST_ID = 60, 10, 20
_OVERALL = "Over the cells that are ok in every run"


def _sparkline(history: History, cell: str, series: Series | None, slots: int) -> str:
    """Draws the last nights as bars. A series that hardly moves is not stretched to fill them."""
    heights, least_range = {}, 1.0
    if series and (smallest := series.track.smallest):
        heights = {i: math.log(level) for i, level in wording.levels(series).items()}
        least_range = 3 * smallest
    elif series:
        heights = wording.levels(series)
    low, high = min(heights.values(), default=0), max(heights.values(), default=0)

    def mark(i: int | None) -> str:
        if i is None:
            return _MARKS[MISSING]
        if i not in heights:
            return _MARKS.get(state_of(history.nights[i], cell), "x")
        return _BARS[round((heights[i] - low) / max(high - low, least_range) * (len(_BARS) - 1))]

    return "".join(map(mark, history.slots[-slots:]))


def _cell_rows(history: History, slots: int) -> list[Row]:
    rows: list[Row] = []
    for cell in wording.cells_in_order(history):
        charted: Sequence[Series | None] = wording.charted(history, cell) or [None]
        for series in charted:
            last = state_of(history.nights[-1], cell) or ""
            if (
                series
                and (level := wording.levels(series).get(len(history.nights) - 1)) is not None
            ):
                last = wording.level_text(series, level, history)
            rows.append(
                {
                    "cell": cell,
                    "metric": wording.series_name(series) if series else "",
                    "nights": _sparkline(history, cell, series, slots),
                    "last": last,
                }
            )
    return rows


def _cells_caption(history: History, slots: int) -> str:
    what = "against the base" if history.is_paired else "by run"
    cut = f", for the last {slots} nights" if len(history.slots) > slots else ""
    return f"Each cell {what}{cut} ({_LEGEND})"


def _overall_rows(history: History) -> list[Row]:
    return [
        {
            "series": point.series,
            "date": history.dates[point.night],
            "commit": str(history.nights[point.night].head),
            "cells": str(point.cells),
            "geometric mean": units.ratio_text(point.mean),
            **{key: units.ratio_text(getattr(point, key)) for key in ("p5", "p50", "p95")},
        }
        for point in ([] if history.is_paired else overall.points(history.nights))
    ]


def _fitted(
    rows: Sequence[Row], left: Collection[str], elastic: str, optional: Sequence[str] = ()
) -> list[str]:
    """Lays a table out. If it is too wide, one column is shortened, and then others dropped."""
    rows = [{title: escape_controls(text) for title, text in row.items()} for row in rows]
    excess = max(len(aligned(rows, left)[1]) - terminal_width(), 0)
    width = max(len(row[elastic]) for row in rows) - excess
    if excess and width < _SHORTEST_ID and optional:
        rows = [{key: text for key, text in row.items() if key != optional[0]} for row in rows]
        return _fitted(rows, left, elastic, optional[1:])
    width = max(width, _SHORTEST_ID)
    return aligned([{**row, elastic: shortened(row[elastic], width)} for row in rows], left)


def _command_lines(command: str | None) -> list[str]:
    return [f"      {escape_controls(command)}"] if command else []  # whole, so it can be copied


def render(history: History) -> str:
    """Renders the changes, the gaps, a small chart for each cell, and the nights."""
    blocks = [wrapped(wording.headline(history) + ".")]
    for heading, changes in wording.by_heading(history).items():
        blocks.append(wrapped(f"{heading}:"))
        for change in changes:
            line = f"{change.cell}: {wording.sentence(change, history)}"
            if terminal_width() < WIDTH:
                blocks[-1] += wrapped(line, "  ", "    ")
            else:  # whole, so that a search for a cell finds all of it
                blocks[-1].append(f"  {escape_controls(line)}")
            for remark in wording.remarks(change, history):
                blocks[-1] += wrapped(remark, "      ")
            blocks[-1] += _command_lines(wording.command(change, history))
    if history.gaps:
        blocks.append(["Gaps:"])
        for gap in history.gaps:
            blocks[-1] += [*wrapped(gap.text, "  ", "    "), *_command_lines(gap.command)]
    blocks.append([line for note in wording.notes(history) for line in wrapped(note)])
    slots = min(max(terminal_width() - 55, _FEWEST_SLOTS), _MOST_SLOTS)
    if rows := _cell_rows(history, slots):
        caption = wrapped(f"{_cells_caption(history, slots)}:")
        blocks.append([*caption, *_fitted(rows, ("cell", "metric", "nights"), "cell")])
    nights = wording.night_rows(history)
    blocks.append(_fitted(nights, nights[0], "folder", ("base", "cells")))
    if rows := _overall_rows(history):
        optional = ("p50", "cells", "p5", "p95", "commit")
        lines = _fitted(rows, ("series", "date", "commit"), "series", optional)
        blocks.append([f"{_OVERALL}:", *lines])
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _table(rows: Sequence[Row]) -> str:
    escaped = [{title: escape_markdown(text) for title, text in row.items()} for row in rows]
    return "\n".join(markdown_table(without_empty_columns(escaped)))


def _bullet(text: str, command: str | None) -> str:
    if not command:
        return f"- {text}"
    fence = "`" * (1 + max(map(len, re.findall("`+", command)), default=0))
    return f"- {text}\\\n  {fence} {escape_controls(command)} {fence}"


def markdown(history: History) -> str:
    """Renders what `render` does, as Markdown."""
    blocks = [f"### benchcell: {escape_markdown(wording.headline(history))}"]
    for heading, changes in wording.by_heading(history).items():
        bullets = []
        for change in changes:
            text = "; ".join([wording.sentence(change, history), *wording.remarks(change, history)])
            text = f"**{escape_markdown(change.cell)}**: {escape_markdown(text)}"
            bullets.append(_bullet(text, wording.command(change, history)))
        blocks += [f"#### {heading}", "\n".join(bullets)]
    if history.gaps:
        bullets = [_bullet(escape_markdown(gap.text), gap.command) for gap in history.gaps]
        blocks += ["#### Gaps", "\n".join(bullets)]
    blocks.append(escape_markdown(" ".join(wording.notes(history))))
    if rows := _cell_rows(history, _MOST_SLOTS):
        blocks += [f"#### {_cells_caption(history, _MOST_SLOTS)}", _table(rows)]
    blocks += ["#### Nights", _table(wording.night_rows(history))]
    if rows := _overall_rows(history):
        blocks += [f"#### {_OVERALL}", _table(rows)]
    return "\n\n".join(filter(None, blocks)) + "\n\n"
