"""The report on a history: its changes, its gaps, a chart for each cell, and its nights."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator

from .. import units
from ..analysis.history import overall, tracks
from ..analysis.history.analysis import History
from ..analysis.history.changes import Change, Kind
from ..analysis.history.gaps import MISSING, NOT_RUN, state_of
from ..analysis.history.series import Series
from . import cells, summary
from . import history_wording as wording
from .document import (
    Axis,
    Block,
    Column,
    Document,
    Facts,
    Note,
    Notes,
    Paragraph,
    Plot,
    Plots,
    Point,
    Row,
    Section,
    Span,
    Table,
    Trace,
    Verbatim,
    tone_of,
)

_HEADINGS = {
    Kind.STEP: "Steps",
    Kind.CREEP: "Slow creep, which no single night shows",
    Kind.BLIP: "One night only",
    Kind.OFFSET: "Different from the base, with no night to blame",
}
_BARS = "▁▂▃▄▅▆▇█"
_MARKS = {None: ".", MISSING: "?", NOT_RUN: ".", "skipped": "."}  # any other state is a failure
_MOST_BARS = 45
_UNITS = {tracks.SPEEDUP.name: "x", tracks.TIME.name: "s", "memory": "B"}  # of runs


def document(history: History) -> Document:
    title = wording.headline(history)
    gaps = [Note(gap.text, blocks=_command(gap.command), cells=gap.cells) for gap in history.gaps]
    blocks = [
        Paragraph(f"{title}.", only="text"),
        *(
            Section(
                heading, [Notes([_note(c, history) for c in history.changes if c.kind is kind])]
            )
            for kind, heading in _HEADINGS.items()
        ),
        Section("Gaps", [Notes(gaps, names_cells=True)]),
        Facts(wording.notes(history)),
        *_each_cell(history),
        *([] if history.is_paired else [_all_cells(history)]),
        Section("Nights" if history.is_paired else "Runs", [_nights(history)]),
    ]
    records = {cell: record for night in history.nights for cell, record in night.records.items()}
    axes = {cell: cells.axes_of(records.get(cell)) for cell in history.series}
    name = f"History of {'comparisons' if history.is_paired else 'runs'}"
    keys = cells.shape_keys(records.values())
    return Document(title, blocks, source=[name], axes=axes, shape_keys=keys)


def _command(command: str | None) -> list[Block]:
    return [Verbatim(command)] if command else []


def _note(change: Change, history: History) -> Note:
    tag = "worse" if change.is_worse else "better"
    return Note(
        wording.when(change, history),
        tag=tag,
        tone=tone_of(tag),
        name=change.cell,
        figure=wording.size(change),
        remarks=wording.remarks(change, history),
        blocks=_command(wording.command(change, history)),
        cells=[change.cell],
    )


def _charted(history: History) -> Iterator[tuple[str, Series | None]]:
    """Yields each cell's main series and each other one that changed, the notable cells first."""
    with_gaps = (cell for gap in history.gaps for cell in gap.cells if history.series[cell])
    for cell in dict.fromkeys([*history.changes_by_cell, *with_gaps, *history.series]):
        changed = {change.track for change in history.changes_by_cell.get(cell, ())}
        own = history.series[cell]
        yield cell, next(iter(own), None)
        yield from ((cell, series) for series in own[1:] if series.track in changed)


def _each_cell(history: History) -> list[Section]:
    rows, plots, last = [], [], len(history.nights) - 1
    for cell, series in _charted(history):
        entries = {"cell": cell, "nights": _sparkline(history, cell, series)}
        entries["last"] = state_of(history.nights[last], cell) or ""
        if series:
            entries["metric"] = series.track.label
            plots.append(_plot(series, history))
            if last in series.levels:
                entries["last"] = _level_text(series, last, history)
        rows.append(Row(entries))
    columns = [Column(title, is_text=True) for title in ("cell", "metric", "nights")]
    title = f"Each cell {'against the base' if history.is_paired else 'by run'}"
    title += f", for the last {_MOST_BARS} nights" * (last >= _MOST_BARS)
    title += " (x failed or has no base, ? missing, . skipped or not run)"
    dot = (
        "a night's ratio to the base, chained where the base moved"
        if history.is_paired
        else "a run"
    )
    caption = f"Each dot is {dot}. The line is the level that fits them."
    caption += " A cross is a night on which the cell has no time."
    return [
        Section(title, [Table([*columns, Column("last", spare=0)], rows)], only="print"),
        Section("History of each cell", [Plots(plots)], caption),
    ]


def _sparkline(history: History, cell: str, series: Series | None) -> str:
    """Draws the last nights as bars. A series that hardly moves is not stretched to fill them."""
    heights, least_range = series.levels if series else {}, 1.0
    if series and (smallest := series.track.smallest):
        heights, least_range = {i: math.log(level) for i, level in heights.items()}, 3 * smallest
    low, high = min(heights.values(), default=0), max(heights.values(), default=0)

    def mark(i: int) -> str:
        if i not in heights:
            return _MARKS.get(state_of(history.nights[i], cell), "x")
        return _BARS[round((heights[i] - low) / max(high - low, least_range) * (len(_BARS) - 1))]

    return "".join(map(mark, range(len(history.nights))[-_MOST_BARS:]))


def _level_text(series: Series, night: int, history: History) -> str:
    level = series.levels[night]
    if series.track is tracks.OUTPUTS:
        return "changed" if level else "same"
    is_ratio = history.is_paired and not series.track.is_count
    return units.change_text(level) if is_ratio else series.track.text(level)


def _night_axis(history: History) -> Axis:
    dates = (date.replace(" ", "\n", 1) for date in history.dates)
    return Axis(ticks=list(enumerate(f"{d}\n{n.head}" for d, n in zip(dates, history.nights))))


def _plot(series: Series, history: History) -> Plot:
    track, dots = series.track, []
    for i, night in enumerate(history.nights):
        if i in series.levels:
            level, reading = series.levels[i], series.readings[i]
            scale = level / math.exp(reading.value) if reading.interval else 1
            interval = reading.interval and (
                reading.interval[0] * scale,
                reading.interval[1] * scale,
            )
            dots.append(Point(i, level, _level_text(series, i, history), interval))
        elif state := state_of(night, series.cell):
            dots.append(Point(i, None, state))
    # The line breaks where a night has no value.
    stretches = (range(chain.nights[0], chain.nights[-1] + 1) for chain in series.chains)
    lines = [
        Trace([Point(i, series.fitted.get(i)) for i in nights], style="line", tone="")
        for nights in stretches
        if track is not tracks.TIME
    ]
    spans = []
    for change in history.changes_by_cell.get(series.cell, ()):
        if change.track is track:
            is_creep, end = change.kind is Kind.CREEP, change.night
            start, stop = (change.since or 0, end) if is_creep else (end - 0.5, end - 0.5)
            text = "creep " * is_creep + units.change_text(change.ratio)
            spans.append(Span(start, stop, text, "bad" if change.is_worse else "good"))
    unit = "" if track.is_count else "%" if history.is_paired else _UNITS[track.name]
    names = [(0, "same"), (1, "changed")] if track is tracks.OUTPUTS else []
    y = Axis(unit, names, least_room=track.smallest or 0)
    title, traces = f"{series.cell}: {track.label}", [*lines, Trace(dots)]
    return Plot(title, _night_axis(history), y, traces, spans, cells=[series.cell])


def _all_cells(history: History) -> Section:
    """Sums each run up, over the cells that are ok in all of them."""
    rows, plots = [], []
    names = {"mean": "geometric mean", "p5": "p5", "p50": "p50", "p95": "p95"}
    for series, points in summary.grouped(
        overall.points(history.nights), lambda p: p.series
    ).items():
        title, traces = f"{series} ({units.count_text(points[0].cells, 'cell')})", []
        for point in points:
            entries = {name: units.ratio_text(getattr(point, key)) for key, name in names.items()}
            commit = str(history.nights[point.night].head)
            rows.append(
                Row({"date": history.dates[point.night], "commit": commit, **entries}, title)
            )
        for key, name in names.items():
            values = ((point.night, getattr(point, key)) for point in points)
            own = [
                Point(night, value, f"{name} {units.ratio_text(value)}") for night, value in values
            ]
            traces.append(Trace(own, name, "dots and line" if key == "mean" else "dotted"))
        plots.append(Plot(title, _night_axis(history), Axis("x"), traces))
    columns = [Column("date", is_text=True), Column("commit", is_text=True)]
    table = Table([*columns, *map(Column, names.values())], rows, "series", only="print")
    return Section("Over the cells that are ok in every run", [table, Plots(plots)])


def _nights(history: History) -> Table:
    """Returns a row for each night, the newest first."""
    rows = []
    for night, date in zip(history.nights, history.dates):
        states = Counter(state_of(night, cell) or "timed" for cell in history.series)
        counts = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
        entries = {"date": date, "commit": str(night.head), "base": str(night.base or "")}
        rows.append(Row(entries | {"cells": counts, "folder": night.name}))
    return Table([Column(title, is_text=True) for title in rows[0].entries], rows[::-1])
