"""Renders what a bisect found, for the terminal and as Markdown."""

from __future__ import annotations

import itertools

from .. import units
from ..metrics import GATE_METRICS, MEAN_GATE, OUTPUT_GATE
from ..results.bisects import Bisect, Effect, Finding, Reading
from ..results.causes import Cause
from ..results.comparisons import Verdict
from ..results.folder import BISECT
from ..search.bisecting.journal import MOST_SUSPECTS_SHOWN
from ..search.bisecting.outcomes import Outcome, goal_of, outcome_of
from . import bisect_steps, causes
from .bisect_steps import reading_text
from .grids import markdown_table
from .text import escape_controls, escape_markdown, wrapped


def headline(record: Bisect) -> str:
    """Says in a few words how the bisect ended."""
    if not record.finished:
        return f"not finished, after {units.count_text(len(record.steps), 'step')}"
    if not record.culprits:
        return "no culprit"
    first, *others = record.culprits
    text = f"{len(record.culprits)} culprits" if others else f"culprit: {record.title(first)}"
    has_doubt = any(finding.doubt for finding in record.findings)
    return f"{text}, and a change that is not explained" if has_doubt else text


def gaps(record: Bisect) -> list[str]:
    """Describes the cells that differ between the ends, or may. If none does, it describes all."""
    fault, _ = goal_of(record.for_)
    lines = []
    for cell, reading in record.ends():
        outcome = outcome_of(reading, fault, None)
        is_second_metric = reading.metric == MEAN_GATE.name != record.for_
        if outcome is Outcome.INCONCLUSIVE:
            lines.append(f"{cell}: {reading_text(reading)}, which is inconclusive")
        elif outcome is Outcome.BAD or (
            record.finished and not (record.findings or is_second_metric)
        ):
            # A remark such as "neither side imported it" may be why nothing differs.
            remark = reading.verdict == Verdict.SAME and reading.interval and reading.reason
            lines.append(f"{cell}: {reading_text(reading)}" + (f"; {remark}" if remark else ""))
    return lines


def without_findings(record: Bisect) -> str | None:
    """Says why there is no finding, or returns None if there is one."""
    if record.findings:
        return None
    if not record.finished:
        return "This bisect has not finished. Repeat its command with --resume to continue it."
    fault, metric = goal_of(record.for_)
    readings: list[Reading] = [reading for _, reading in record.ends()]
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


def effect_text(effect: Effect) -> str:
    """Says what a culprit did to one cell."""
    share = "" if effect.share is None else f", {effect.share:.0%} of the whole gap"
    return f"{effect.cell}: {reading_text(effect.reading)}{share}"


def causes_of(record: Bisect, finding: Finding, effect: Effect) -> list[Cause] | None:
    """Returns what a culprit changed in one cell, or None if the culprit was not profiled."""
    found = record.causes.get(finding.suspects[0])
    return None if found is None else [cause for cause in found if cause.cell == effect.cell]


def suspects(record: Bisect, finding: Finding) -> list[str]:
    """Returns the titles of a finding's suspects, oldest first."""
    positions = {name: version.position for name, version in record.versions.items()}
    shown = sorted(finding.suspects[:MOST_SUSPECTS_SHOWN], key=lambda n: positions.get(n) or 0)
    more = len(finding.suspects) - len(shown)
    return [*map(record.title, shown), *([f"and {more:,} more, in {BISECT}"] if more else [])]


def render(record: Bisect) -> str:
    """Renders the two ends, and then each culprit or set of suspects."""
    lines = [
        f"good: {escape_controls(record.title(record.good))}",
        f"bad:  {escape_controls(record.title(record.bad))}",
    ]
    for gap in gaps(record):
        lines += wrapped(gap, "  ", "    ")
    if reason := without_findings(record):
        lines += ["", *wrapped(reason)]
    for finding in record.findings:
        lines.append("")
        if finding.doubt:
            lines += wrapped(f"No culprit: {finding.doubt}. The suspects:")
            lines += [f"  {escape_controls(title)}" for title in suspects(record, finding)]
            continue
        culprit = finding.suspects[0]
        name = culprit if record.noun == "commit" else record.title(culprit)
        lines.append(f"Culprit: {escape_controls(name)}")
        if not name.startswith(record.title(culprit)):
            lines.append(f"  {escape_controls(record.title(culprit))}")
        lines.append(f"  against {escape_controls(record.title(finding.against or record.good))}:")
        for effect in finding.effects:
            lines += wrapped(effect_text(effect), "  ", "    ")
            if (found := causes_of(record, finding, effect)) is not None:
                lines += causes.lines(found, "    ")
    return "\n".join(lines) + "\n"


def render_with_steps(record: Bisect) -> str:
    """Renders what `render` does, and then every step."""
    lines = [render(record), *(["Steps:"] if record.steps else [])]
    for number, rows in itertools.groupby(bisect_steps.rows(record), lambda row: row["step"]):
        first, *others = rows
        heading = f"{first['purpose']}: {first['version']} against {first['against']}"
        lines += wrapped(heading, f"{number:>3}. ")
        for row in (first, *others):
            lines += wrapped(f"{row['cell']}: {row['result']}, {row['change']}", " " * 7, " " * 9)
    return "\n".join(lines) + "\n"


def markdown(record: Bisect) -> str:
    """Renders the findings and a table of the steps."""

    def paragraph(start: str, items: list[str]) -> list[str]:
        return [start, "", *(f"- {escape_markdown(item)}" for item in items), ""]

    good, bad = (escape_markdown(record.title(end)) for end in (record.good, record.bad))
    lines = [f"### benchcell bisect: {escape_markdown(headline(record))}", ""]
    lines += paragraph(f"From {good} (good) to {bad} (bad):", gaps(record))
    if reason := without_findings(record):
        lines += [escape_markdown(reason), ""]
    for finding in record.findings:
        if finding.doubt:
            start = f"**No culprit:** {escape_markdown(finding.doubt)}. The suspects:"
            lines += paragraph(start, suspects(record, finding))
        else:
            culprit = escape_markdown(record.title(finding.suspects[0]))
            against = escape_markdown(record.title(finding.against or record.good))
            effects = list(map(effect_text, finding.effects))
            lines += paragraph(f"**Culprit:** {culprit}, against {against}:", effects)
            for effect in finding.effects:
                if (found := causes_of(record, finding, effect)) is not None:
                    lines += causes.markdown(found, f"Why {effect.cell} changed")
    rows = bisect_steps.rows(record)
    escaped = [{title: escape_markdown(text) for title, text in row.items()} for row in rows]
    return "\n".join([*lines, *markdown_table(escaped)]) + "\n\n"
