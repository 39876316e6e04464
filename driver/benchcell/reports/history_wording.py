"""Puts a history into words, which every format shares."""

from __future__ import annotations

import itertools
from collections import Counter

from ..analysis.history import commands, tracks
from ..analysis.history.analysis import History
from ..analysis.history.changes import Change, Kind
from ..analysis.history.gaps import NOT_RUN, state_of
from ..units import change_text, count_text
from .summary import kinds_of_machine


def headline(history: History) -> str:
    """Says what is failing, what was found, over what, and whether anything is lacking."""
    kinds = Counter(change.kind for change in history.changes)
    steps = Counter(
        "worse" if c.is_worse else "better" for c in history.changes if c.kind is Kind.STEP
    )
    sides = ", ".join(f"{count:,} {word}" for word, count in steps.items())
    texts = {
        Kind.STEP: f"{count_text(kinds[Kind.STEP], 'step')} ({sides})",
        Kind.CREEP: count_text(kinds[Kind.CREEP], "slow creep"),
        Kind.BLIP: count_text(kinds[Kind.BLIP], "one-night change"),
        Kind.OFFSET: f"{count_text(kinds[Kind.OFFSET], 'difference')} from the base",
    }
    found = ", ".join(text for kind, text in texts.items() if kinds[kind])
    nothing = "no step or creep found" if any(history.series.values()) else "nothing was timed"
    noun, last = "night" if history.is_paired else "run", history.nights[-1]
    extent = f"{count_text(len(history.nights), noun)} of {count_text(len(history.series), 'cell')}"
    parts = [f"{found or nothing} in {extent}"]
    if failing := [cell for cell in history.series if last.has_failed(cell)]:
        longest = max(_nights_failed(history, cell) for cell in failing)
        span = f"on the last {noun}" if longest == 1 else f"for {longest:,} {noun}s"
        span = f"for up to {longest:,} {noun}s" if longest > 1 < len(failing) else span
        verb = "has" if len(failing) == 1 else "have"
        parts.insert(0, f"{count_text(len(failing), 'cell')} {verb} failed {span}")
    states = [state_of(last, cell) for cell in history.series if not last.has_failed(cell)]
    if lacking := sum(state not in (None, "skipped", NOT_RUN) for state in states):
        parts.append(f"{count_text(lacking, 'cell')} without a time on the last")
    parts += [count_text(len(history.gaps), "gap")] if history.gaps else []
    text = "; ".join(parts if history.is_paired else [*parts, "times are not judged"])
    return text[0].upper() + text[1:]


def _nights_failed(history: History, cell: str) -> int:
    return len(list(itertools.takewhile(lambda n: n.has_failed(cell), reversed(history.nights))))


def size(change: Change) -> str:
    """Names the metric, the size with its interval, and any figures before and after."""
    if change.track is tracks.OUTPUTS:
        return "outputs changed" if change.is_worse else "outputs equal the base's again"
    amounts = " -> ".join(map(change.track.text, change.amounts or ()))
    parts = filter(None, [change_text(change.ratio, change.interval), amounts])
    return f"{change.track.label} {', '.join(parts)}"


def when(change: Change, history: History) -> str:
    """Names the night, and the versions without and with the change. Runs outside git have none."""
    text = f"on {history.dates[change.night]}"
    if change.kind is Kind.CREEP and change.since is not None:
        text = f"from {history.dates[change.since]} to {history.dates[change.night]}"
    has_versions = any(v.commit or v.python or v.requirements for v in (change.good, change.bad))
    return f"{text}, {change.good} -> {change.bad}" if has_versions else text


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
    return f"{size(change)} {when(change, history)}"


def notes(history: History) -> list[str]:
    """Returns the sentences that say how far the numbers can be trusted."""
    if history.is_paired:
        return history.notes
    caveat = "Times of different runs were not taken in turns, so they are shown but not judged."
    kinds = kinds_of_machine(r for night in history.nights for r in night.records.values())
    if len(kinds) > 1:
        caveat += f" These runs come from unlike machines ({'; '.join(kinds)})."
    return [*history.notes, caveat]
