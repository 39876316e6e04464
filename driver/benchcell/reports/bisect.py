"""The report on a bisect: its culprits, the versions that it tried, and every step."""

from __future__ import annotations

from collections.abc import Iterator

from .. import units
from ..metrics import GATE_METRICS, GRAPH_BREAKS_GATE, MEAN_GATE, OUTPUT_GATE
from ..results.bisects import Bisect, Effect, Finding, Purpose
from ..results.comparisons import Verdict
from ..results.folder import BISECT
from ..results.saved import SavedBisect
from ..search.bisecting.journal import MOST_SUSPECTS_SHOWN
from ..search.bisecting.outcomes import Outcome, goal_of, outcome_of
from . import bisect_steps, causes, cells
from .bisect_steps import fault_of, reading_text, short_name
from .document import (
    Axis,
    Block,
    Document,
    Facts,
    Note,
    Notes,
    Paragraph,
    Plot,
    Plots,
    Point,
    Section,
    Span,
    Tone,
    Trace,
    sentence,
    tone_of,
)


def document(saved: SavedBisect) -> Document:
    record, title = saved.bisect, _headline(saved.bisect)
    ends = [Notes(list(map(Note, _gaps(record)))), Paragraph(_without_findings(record))]
    blocks = [
        Facts([f"good: {record.title(record.good)}", f"bad:  {record.title(record.bad)}"]),
        Facts([f"bisect --for {record.for_}"], only="page"),
        *(_finding(record, finding) for finding in record.findings),
        Section("From the good end to the bad end", ends),
        *_charts(record),
        Section("Every step", [bisect_steps.table(record)]),
        Facts([f"Verdict: {title}"], only="text"),
    ]
    return cells.framed(Document(title, blocks, short_title=sentence(title)), saved)


def _headline(record: Bisect) -> str:
    if not record.finished:
        return f"not finished, after {units.count_text(len(record.steps), 'step')}"
    if not record.culprits:
        return "no culprit"
    found = [finding for finding in record.findings if not finding.doubt]
    first, *others = dict.fromkeys(_name(record, x) for x in found if not x.within)
    text = f"{1 + len(others)} culprits" if others else f"culprit: {first}"
    if not others and (within := [_name(record, x) for x in found if x.within]):
        text += f", through {' and '.join(within)}"
    has_doubt = any(finding.doubt for finding in record.findings)
    return f"{text}, and a change that is not explained" if has_doubt else text


def _name(record: Bisect, finding: Finding) -> str:
    return " together with ".join(map(record.title, finding.culprits))


def _gaps(record: Bisect) -> Iterator[str]:
    """Describes the cells that differ between the ends, or may. If none does, it describes all."""
    for cell, reading in record.ends():
        outcome = outcome_of(reading, fault_of(record), None)
        is_second_metric = reading.metric == MEAN_GATE.name != record.for_
        if outcome is Outcome.INCONCLUSIVE:
            yield f"{cell}: {reading_text(reading)}, which is inconclusive"
        elif outcome is Outcome.BAD or (
            record.finished and not (record.findings or is_second_metric)
        ):
            # A remark such as "neither side imported it" may be why nothing differs.
            remark = reading.verdict == Verdict.SAME and reading.interval and reading.reason
            yield f"{cell}: {reading_text(reading)}" + (f"; {remark}" if remark else "")


def _without_findings(record: Bisect) -> str:
    """Says why there is no finding. Empty if there is one."""
    if not record.finished:
        return "This bisect has not finished. Repeat its command with --resume to continue it."
    if record.findings:
        return ""
    fault, metric = goal_of(record.for_)
    readings = [reading for _, reading in record.ends()]
    outcomes = {outcome_of(reading, fault, None) for reading in readings}
    change = f"is {fault}"
    if row := GATE_METRICS.get(metric):
        change = "has other outputs" if row is OUTPUT_GATE else f"is worse in {row.label}"
        if all(reading.verdict == Verdict.SKIPPED for reading in readings):
            return f"No selected cell has {row.label} to compare, so there is no culprit."
    if Outcome.INCONCLUSIVE in outcomes:
        advice = "" if row is OUTPUT_GATE else " Raise --budget, or use a quieter machine."
        return f"It is not clear whether a cell {change} at the bad end.{advice}"
    if outcomes == {Outcome.UNTESTABLE}:
        return "No cell could be compared between the two ends, so nothing was searched."
    return f"No cell {change} at the bad end, so there is no culprit."


def _finding(record: Bisect, finding: Finding) -> Section:
    if finding.doubt:
        listed = sorted(finding.suspects[:MOST_SUSPECTS_SHOWN], key=record.place)
        more = len(finding.suspects) - len(listed)
        titles = [*map(record.title, listed), *[f"and {more:,} more, in {BISECT}"] * bool(more)]
        doubt = Paragraph(f"{finding.doubt}. The suspects:")
        return Section("No culprit", [doubt, Notes(list(map(Note, titles)))])
    culprit, notes = finding.culprits[0], []
    name, profile = _name(record, finding), record.causes.get(culprit)
    for effect in finding.effects:
        own = [cause for cause in profile or () if cause.cell == effect.cell]
        why = [Notes([causes.note("why", own)])] * (profile is not None)
        figure, share = reading_text(effect.reading), _share(record, effect, finding.within)
        notes.append(Note("", name=effect.cell, figure=figure, remarks=share, blocks=why))
    is_hash = record.noun == "commit" and not name.startswith(culprit)
    blocks: list[Block] = [Paragraph(name)] if is_hash else []
    blocks += [Paragraph(f"against {record.title(finding.against or record.good)}:"), Notes(notes)]
    kind = f"In {short_name(record, finding.within)}" if finding.within else "Culprit"
    return Section(f"{kind}: {culprit if is_hash else name}", blocks)


def _share(record: Bisect, effect: Effect, within: str | None) -> list[str]:
    """Says which part of a cell's whole change an effect is.

    The parts and the whole are measured apart, so parts that exceed it are scaled to add up to it.
    """
    if effect.share is None:
        return []
    total = sum(
        other.share or 0
        for finding in record.findings
        if finding.within == within
        for other in finding.effects
        if (other.cell, other.reading.metric) == (effect.cell, effect.reading.metric)
    )
    text = f"{effect.share / max(total, 1):.0%} of the whole gap"
    return [f"{text}; no culprit accounts for {1 - total:.0%} of it" if total < 0.995 else text]


def _charts(record: Bisect) -> Iterator[Section]:
    """Yields a chart for each search that the bisect made."""
    searches = [
        (cell, step.metric, step.base)
        for step in record.steps
        if step.purpose is Purpose.CANDIDATE
        for cell in step.cells or ()
    ]
    if not searches:  # the ends are neighbours, or the bisect stopped after comparing them
        fault = fault_of(record)
        searches = [(c, r.metric, record.good) for c, r in record.ends() if r.verdict == fault]
    return (_chart(record, *search) for search in dict.fromkeys(searches))


def _chart(record: Bisect, cell: str, metric: str, base: str) -> Section:
    """Plots the versions that were compared with one base, for one metric of one cell."""
    fault = fault_of(record)
    measured = [
        (number, step, reading)
        for number, step, name, reading in bisect_steps.readings(record)
        if (name, step.base, reading.metric if reading else step.metric) == (cell, base, metric)
        and step.purpose is not Purpose.CONFIRM
    ]
    latest = {step.head: number for number, step, _ in measured}
    versions = sorted(dict.fromkeys([base, *latest]), key=record.place)
    has_no_size = fault == Verdict.BROKEN or metric == OUTPUT_GATE.name
    is_ratio = not has_no_size and metric != GRAPH_BREAKS_GATE.name
    first = 0 if has_no_size else 1 if is_ratio else next((r.base for *_, r in measured if r), None)
    points = {Outcome.GOOD: [Point(versions.index(base), first, record.title(base))]}
    for number, step, reading in measured:
        outcome, is_superseded = outcome_of(reading, fault, None), number < latest[step.head]
        value = (reading.ratio if is_ratio else reading.head) if reading else None
        point = Point(
            versions.index(step.head) - 0.12 * is_superseded,
            {Outcome.GOOD: 0, Outcome.BAD: 1}.get(outcome) if has_no_size else value,
            f"{record.title(step.head)}\nstep {number}: {bisect_steps.change_text(step, reading)}",
            reading.interval if reading and is_ratio else None,
            is_faint=is_superseded,
        )
        points.setdefault(outcome, []).append(point)

    in_range = units.count_text(max(record.place(record.bad), 0), record.noun)
    caption = f"Against {short_name(record, base)}."
    numbered = [one for one in versions if 0 <= record.place(one) <= record.place(record.bad)]
    if numbered == versions:
        caption += f" Oldest first; # is the place among the {in_range} after the good end."
    levels: list[tuple[float, Tone]] = [(1, "")] if is_ratio else []
    if is_ratio and (threshold := next((s.threshold for _, s, _ in measured if s.threshold), 0)):
        levels.append(((1 + threshold) ** (-1 if fault == Verdict.FASTER else 1), "bad"))
        caption += " Bars are intervals, and the dotted line is the cut-off between good and bad."
    caption += " A faint mark was measured again." * (len(latest) < len(measured))
    culprits = [
        versions.index(finding.suspects[0])
        for finding in record.findings
        if any((e.cell, e.reading.metric) == (cell, metric) for e in finding.effects)
        and finding.suspects[0] in latest
    ]
    labels = [short_name(record, v) + f"\n#{record.place(v)}" * (v in numbered) for v in versions]
    plot = Plot(
        "",
        Axis(ticks=list(enumerate(labels))),
        Axis("%" * is_ratio, [(0, "good"), (1, "bad")] * has_no_size),
        [Trace(own, outcome.value, tone=tone_of(outcome)) for outcome, own in points.items()],
        [Span(x - 0.5, x + 0.5, "culprit", "bad") for x in culprits],
        levels,
    )
    label = GATE_METRICS[metric].label if metric in GATE_METRICS else metric
    subject = "whether it works" if fault == Verdict.BROKEN else label
    return Section(f"{cell}: {subject}", [Plots([plot])], caption)
