"""Describes the steps of a bisect: as progress lines, as the rows of a table, and as charts."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from .. import units
from ..metrics import GATE_METRICS, GRAPH_BREAKS_GATE, OUTPUT_GATE
from ..results.bisects import Bisect, Purpose, Reading, Step
from ..results.comparisons import Verdict
from ..results.metric_changes import MetricVerdict
from ..search.bisecting.outcomes import Outcome, goal_of, outcome_of

_OUTPUT_TEXTS = {MetricVerdict.WORSE.value: "the outputs changed", "same": "the outputs agree"}
_CONFIRMATIONS = {Outcome.BAD: "confirmed", Outcome.GOOD: "not confirmed"}


def metric_label(metric: str) -> str:
    """Returns a metric's name in a sentence."""
    return GATE_METRICS[metric].label if metric in GATE_METRICS else metric


def reading_text(reading: Reading) -> str:
    """Describes one cell at one step: how its metric changed, or else whether it works."""
    row = GATE_METRICS.get(reading.metric)
    if row is OUTPUT_GATE and reading.verdict in _OUTPUT_TEXTS:
        return reading.reason or _OUTPUT_TEXTS[reading.verdict]
    values = ""
    if row and reading.base is not None and reading.head is not None and row is not OUTPUT_GATE:
        values = f"{row.label} {row.text(reading.base)} to {row.text(reading.head)}"
    if reading.ratio is None or reading.interval is None:
        return values or (reading.ratio is None and reading.reason) or "it works"
    low, high = reading.interval
    change = f"{reading.ratio - 1:+.1%} ({low - 1:+.1%} to {high - 1:+.1%})"
    if reading.ratio >= 10:
        change = f"{units.ratio_text(reading.ratio)} ({units.interval_text(reading.interval)})"
    return f"{values}, {change}" if values else change


def result_word(step: Step, reading: Reading | None, fault: str) -> str:
    """Returns what a step concluded about one cell, such as `good` or `confirmed`."""
    outcome = outcome_of(reading, fault, None)
    if step.purpose is Purpose.ENDS and reading:
        works = fault == Verdict.BROKEN and outcome is Outcome.GOOD
        return str(outcome if works else reading.verdict)
    if step.purpose is Purpose.CONFIRM:
        return _CONFIRMATIONS.get(outcome, str(outcome))
    return str(outcome)


def readings_of(step: Step) -> Iterator[tuple[str, Reading | None]]:
    """Yields each cell's id and reading, and its mean time if that is not the same."""
    if not step.readings:
        yield from ((cell, None) for cell in step.cells or ())
    for cell, reading in step.readings.items():
        yield cell, reading
        if cell in step.means and step.means[cell].verdict != Verdict.SAME:
            yield cell, step.means[cell]


def purpose_text(step: Step) -> str:
    """Returns why a step was taken, and whether it repeats an earlier one."""
    return f"{step.purpose}, again" if step.attempt > 1 else str(step.purpose)


def progress_lines(step: Step, title: str, fault: str, was_saved: bool) -> list[str]:
    """Returns the lines that show a step as soon as it is taken."""
    lines = [f"{purpose_text(step)}{' (saved)' if was_saved else ''}: {title}"]
    if not step.readings:
        return [*lines, f"  passed over: {step.untestable or 'it cannot be tested'}"]
    for cell, reading in readings_of(step):
        assert reading is not None
        lines.append(f"  {cell}: {result_word(step, reading, fault)}, {reading_text(reading)}")
    return lines


def _change_text(step: Step, reading: Reading | None) -> str:
    if reading:
        return reading_text(reading)
    return (step.untestable or "it cannot be tested").partition("\n")[0]


def short_name(record: Bisect, version: str) -> str:
    """Returns a commit's short hash, a release's number, or what tells the interpreters apart."""
    if record.noun == "release":
        return version
    if record.noun == "commit":
        return record.title(version).partition(" ")[0]
    paths = [name.split("/") for step in record.steps for name in (step.base, step.head)]
    parts = version.split("/")
    own = [part for part in parts if not all(part in path for path in paths)]
    return "/".join(own) or version


def rows(record: Bisect) -> list[dict[str, str]]:
    """Returns a row of text for each cell of each step."""
    fault, _ = goal_of(record.for_)
    return [
        {
            "step": str(number),
            "purpose": purpose_text(step),
            "version": short_name(record, step.head),
            "against": short_name(record, step.base),
            "cell": cell,
            "result": result_word(step, reading, fault),
            "change": _change_text(step, reading),
        }
        for number, step in enumerate(record.steps, 1)
        for cell, reading in readings_of(step)
    ]


@dataclass(frozen=True)
class Point:
    """One measurement of one version, in a chart."""

    version: str
    outcome: Outcome
    value: float | None  # None for a result that is not a number
    interval: tuple[float, float] | None
    is_superseded: bool  # whether the version was measured again
    text: str


@dataclass(frozen=True)
class Chart:
    """The versions that were compared with one base, for one metric of one cell."""

    title: str
    note: str
    scale: str  # "ratio", "count" or "outcome"
    versions: list[str]  # from left to right
    labels: list[str]
    points: list[Point]
    cutoff: float | None  # as a ratio
    culprits: list[str]


def charts(record: Bisect) -> list[Chart]:
    """Returns a chart for each search that the bisect made."""
    fault, _ = goal_of(record.for_)
    searches = [
        (cell, step.metric, step.base)
        for step in record.steps
        if step.purpose is Purpose.CANDIDATE
        for cell in step.cells or ()
    ]
    if not searches:  # the ends are neighbours, or the bisect stopped after comparing them
        searches = [(c, r.metric, record.good) for c, r in record.ends() if r.verdict == fault]
    return [_chart(record, fault, *search) for search in dict.fromkeys(searches)]


def _chart(record: Bisect, fault: str, cell: str, metric: str, base: str) -> Chart:
    measured = [
        (number, step, reading)
        for number, step in enumerate(record.steps, 1)
        if step.base == base and step.purpose is not Purpose.CONFIRM
        for name, reading in readings_of(step)
        if name == cell and (reading.metric if reading else step.metric) == metric
    ]
    scale = "count" if metric == GRAPH_BREAKS_GATE.name else "ratio"
    if fault == Verdict.BROKEN or metric == OUTPUT_GATE.name:
        scale = "outcome"
    base_count = next((reading.base for _, _, reading in measured if reading), None)
    base_value = {"ratio": 1.0, "count": base_count}.get(scale)
    points = [Point(base, Outcome.GOOD, base_value, None, False, record.title(base))]
    latest = {step.head: number for number, step, _ in measured}
    for number, step, reading in measured:
        values = {"ratio": reading.ratio, "count": reading.head} if reading else {}
        points.append(
            Point(
                step.head,
                outcome_of(reading, fault, None),
                values.get(scale),
                reading.interval if reading and scale == "ratio" else None,
                is_superseded=number < latest[step.head],
                text=f"{record.title(step.head)}\nstep {number}: {_change_text(step, reading)}",
            )
        )
    thresholds = [step.threshold for _, step, _ in measured if step.threshold]
    cutoff = None
    if thresholds and scale == "ratio":
        cutoff = (1 + thresholds[0]) ** (-1 if fault == Verdict.FASTER else 1)
    labels, order = _labels(record, [point.version for point in points])
    subject = "whether it works" if fault == Verdict.BROKEN else metric_label(metric)
    note = f"Against {short_name(record, base)}, {order}."
    if cutoff:
        note += " Bars are intervals, and the dotted line is the cut-off between good and bad."
    if any(point.is_superseded for point in points):
        note += " A faint mark was measured again."
    culprits = [
        finding.suspects[0]
        for finding in record.findings
        if finding.suspects[0] in latest
        and any((e.cell, e.reading.metric) == (cell, metric) for e in finding.effects)
    ]
    title = f"{cell}: {subject}"
    return Chart(title, note, scale, list(labels), list(labels.values()), points, cutoff, culprits)


def _labels(record: Bisect, versions: list[str]) -> tuple[dict[str, str], str]:
    """Returns each version's label from left to right, and words that describe that order."""
    versions = list(dict.fromkeys(versions))
    positions = {name: version.position for name, version in record.versions.items()}
    if any(positions.get(name) is None for name in versions):  # benchcell 0.1.0 saved none
        return {name: short_name(record, name) for name in versions}, "in the order tried"
    versions.sort(key=lambda name: positions[name] or 0)
    labels = {name: f"{short_name(record, name)}\n#{positions[name]}" for name in versions}
    in_range = units.count_text(positions.get(record.bad) or 0, record.noun)
    return labels, f"oldest first; # is the place among the {in_range} after the good end"
