"""Puts a history into words, which every format shares."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from statistics import median

from ..analysis.history import commands, tracks
from ..analysis.history.analysis import History
from ..analysis.history.changes import Change, Kind
from ..analysis.history.gaps import NOT_RUN, listed, state_of
from ..analysis.history.series import Series
from ..units import count_text, ratio_text
from .summary import kinds_of_machine

_HEADINGS = {
    Kind.STEP: "Steps",
    Kind.CREEP: "Slow creep, which no single night shows",
    Kind.BLIP: "One night only",
    Kind.OFFSET: "Different from the base, with no night to blame",
}
_ADVICE_HEADING = "Steps in absolute time, which are only advice"
_WIDE_INTERVAL = 0.025


def headline(history: History) -> str:
    """Says what was found, over what, and whether anything is lacking."""
    kinds = Counter(c.kind for c in history.changes if not c.track.is_advice)
    steps = [c for c in history.changes if c.kind is Kind.STEP and not c.track.is_advice]
    advice = sum(change.track.is_advice for change in history.changes)
    found = []
    if steps:
        worse = sum(step.is_worse for step in steps)
        sides = [
            f"{n:,} {word}" for n, word in ((worse, "worse"), (len(steps) - worse, "better")) if n
        ]
        found.append(f"{count_text(len(steps), 'step')} ({', '.join(sides)})")
    for count, text in (
        (advice, f"{count_text(advice, 'step')} in absolute time (advice)"),
        (kinds[Kind.CREEP], count_text(kinds[Kind.CREEP], "slow creep")),
        (kinds[Kind.BLIP], count_text(kinds[Kind.BLIP], "one-night change")),
        (kinds[Kind.OFFSET], f"{count_text(kinds[Kind.OFFSET], 'difference')} from the base"),
    ):
        found += [text] if count else []
    nothing = "No step or creep found" if any(history.series.values()) else "Nothing was timed"
    nights = count_text(len(history.nights), "night" if history.is_paired else "run")
    parts = [
        f"{', '.join(found) or nothing} in {nights} of {count_text(len(history.series), 'cell')}"
    ]
    states = [state_of(history.nights[-1], cell) for cell in history.series]
    if lacking := sum(state not in (None, "skipped", NOT_RUN) for state in states):
        parts.append(f"{count_text(lacking, 'cell')} without a time on the last")
    if history.gaps:
        parts.append(count_text(len(history.gaps), "gap"))
    return "; ".join(parts)


def by_heading(history: History) -> dict[str, list[Change]]:
    """Returns the changes in the groups in which they are listed."""
    groups: dict[str, list[Change]] = {}
    for change in history.changes:
        heading = _ADVICE_HEADING if change.track.is_advice else _HEADINGS[change.kind]
        groups.setdefault(heading, []).append(change)
    return groups


def percent(ratio: float) -> str:
    """Writes a ratio as `+5.1%`, or as `3.20x` if it is that large."""
    return ratio_text(ratio) if ratio >= 3 else f"{ratio - 1:+.1%}"


def metric(change: Change) -> str:
    return change.track.label + " (advice)" * change.track.is_advice


def size(change: Change) -> str:
    """Writes the size with its interval, and the figures before and after if there are any."""
    if change.track is tracks.OUTPUTS:
        return "changed" if change.is_worse else "equal the base's again"
    parts = []
    if change.ratio and change.interval:
        low, high = map(percent, change.interval)
        parts.append(f"{percent(change.ratio)} ({low} to {high})")
    if change.amounts:
        parts.append(" -> ".join(map(change.track.text, change.amounts)))
    return ", ".join(parts)


def when(change: Change, history: History) -> str:
    dates = history.dates
    if change.kind is Kind.CREEP and change.since is not None:
        return f"from {dates[change.since]} to {dates[change.night]}"
    return f"on {dates[change.night]}"


def commits(change: Change) -> str:
    """Names the versions without and with the change. Runs outside git have none."""
    if not any(v.commit or v.python or v.requirements for v in (change.good, change.bad)):
        return ""
    return f"{change.good} -> {change.bad}"


def remarks(change: Change, history: History) -> list[str]:
    texts = list(change.remarks)
    if change.is_place_unsure and change.since is not None:
        first, last = history.dates[change.since], history.dates[change.until]
        texts.insert(0, f"its night is uncertain, so the commits span {first} to {last}")
    return texts


def command(change: Change, history: History) -> str | None:
    return commands.for_change(change, history.nights[change.until])


def sentence(change: Change, history: History) -> str:
    """Describes a change in one line, without its cell."""
    what = f"{metric(change)} {size(change)} {when(change, history)}"
    return ", ".join(filter(None, [what, commits(change)]))


def notes(history: History) -> list[str]:
    """Returns the sentences that say how far the numbers can be trusted."""
    kinds = kinds_of_machine(r for night in history.nights for r in night.records.values())
    if not history.is_paired:
        caveat = "Times of different runs were not taken in turns, so they are only advice."
        if len(kinds) > 1:
            caveat += f" These runs come from unlike machines ({'; '.join(kinds)})."
        return [*history.notes, caveat]
    return [*history.notes, *_precision_notes(history)]


def _precision_notes(history: History) -> list[str]:
    widths = {}
    for cell, all_series in history.series.items():
        intervals = [r.interval for one in all_series[:1] for r in one.readings.values()]
        if own := [math.sqrt(high / low) - 1 for low, high in filter(None, intervals) if low > 0]:
            widths[cell] = median(own)
    if not widths:
        return []
    texts = [f"A night's interval is typically {median(widths.values()):.1%} each way."]
    if wide := [cell for cell, width in widths.items() if width > _WIDE_INTERVAL]:
        texts.append(
            f"It is over {_WIDE_INTERVAL:.1%} for {listed(wide)}, where a small step may be "
            "missed; give compare --precision 1% and a larger --budget."
        )
    return texts


def charted(history: History, cell: str) -> list[Series]:
    """Returns a cell's main series, and each other one that changed."""
    changed = {change.track for change in history.changes_by_cell.get(cell, ())}
    return [one for i, one in enumerate(history.series[cell]) if i == 0 or one.track in changed]


def levels(series: Series, fitted: bool = False) -> dict[int, float]:
    """Returns what a chart shows for each night: a ratio to the first base, or a figure."""
    shown = {}
    for chain in series.chains:
        for i, level in zip(chain.nights, chain.fit.fitted if fitted else chain.fit.measured):
            amount = series.readings[i].amount
            count = round(level) if amount is None else amount
            shown[i] = count if series.track.is_count else math.exp(level)
    return shown


def level_text(series: Series, level: float, history: History) -> str:
    if series.track is tracks.OUTPUTS:
        return "changed" if level else "same"
    is_ratio = history.is_paired and not series.track.is_count
    return percent(level) if is_ratio else series.track.text(level)


def series_name(series: Series) -> str:
    return series.track.label + " (advice)" * series.track.is_advice


def night_rows(history: History) -> list[dict[str, str]]:
    """Returns a table's row for each night."""
    rows = []
    for night, date in zip(history.nights, history.dates):
        states = Counter(state_of(night, cell) or "timed" for cell in history.series)
        rows.append(
            {
                "date": date,
                "commit": str(night.head),
                "base": str(night.base or ""),
                "cells": ", ".join(f"{count:,} {state}" for state, count in states.most_common()),
                "folder": night.name,
            }
        )
    return rows


def cells_in_order(history: History) -> Sequence[str]:
    """Returns the cells, those that changed first, and then those with a gap."""
    with_gaps = (cell for gap in history.gaps for cell in gap.cells if history.series[cell])
    return list(dict.fromkeys([*history.changes_by_cell, *with_gaps, *history.series]))
