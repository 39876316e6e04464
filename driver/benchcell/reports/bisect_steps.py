"""Describes the steps of a bisect: as progress lines and as a table."""

from __future__ import annotations

from collections.abc import Iterator

from .. import units
from ..metrics import GATE_METRICS, OUTPUT_GATE, TIME
from ..results.bisects import Bisect, Purpose, Reading, Step
from ..results.comparisons import Verdict
from ..results.metric_changes import MetricVerdict
from ..search.bisecting.outcomes import Outcome, goal_of, outcome_of
from .document import Column, Entry, Row, Table, tone_of

_OUTPUT_TEXTS = {MetricVerdict.WORSE.value: "the outputs changed", "same": "the outputs agree"}
_CONFIRMATIONS = {Outcome.BAD: "confirmed", Outcome.GOOD: "not confirmed"}


def fault_of(record: Bisect) -> str:
    """Returns the verdict that the bisect looks for."""
    return goal_of(record.for_)[0]


def reading_text(reading: Reading) -> str:
    """Describes one cell at one step: how its metric changed, or else whether it works."""
    row = GATE_METRICS.get(reading.metric, TIME)
    if row is OUTPUT_GATE and reading.verdict in _OUTPUT_TEXTS:
        return reading.reason or _OUTPUT_TEXTS[reading.verdict]
    values = ""
    if reading.base is not None and reading.head is not None and row is not OUTPUT_GATE:
        values = f"{row.label} {row.text(reading.base)} to {row.text(reading.head)}"
    if reading.ratio is None or reading.interval is None:
        return values or (reading.ratio is None and reading.reason) or "it works"
    change = units.change_text(reading.ratio, reading.interval)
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


def change_text(step: Step, reading: Reading | None) -> str:
    if reading:
        return reading_text(reading)
    return (step.untestable or "it cannot be tested").partition("\n")[0]


def short_name(record: Bisect, version: str) -> str:
    """Returns a commit's short hash, a release's number, or what tells the interpreters apart."""
    if record.noun in ("release", "pin") or (record.noun == "commit" and not version.isalnum()):
        return version
    if record.noun == "commit":
        return record.title(version).partition(" ")[0]
    paths = [name.split("/") for step in record.steps for name in (step.base, step.head)]
    parts = version.split("/")
    own = [part for part in parts if not all(part in path for path in paths)]
    return "/".join(own) or version


def readings(record: Bisect) -> Iterator[tuple[int, Step, str, Reading | None]]:
    """Yields each cell of each step, with the step's number and the cell's reading."""
    for number, step in enumerate(record.steps, 1):
        yield from ((number, step, cell, reading) for cell, reading in readings_of(step))


def table(record: Bisect) -> Table:
    """Returns a row for each cell of each step."""
    rows = []
    for number, step, cell, reading in readings(record):
        head, base = short_name(record, step.head), short_name(record, step.base)
        word, text = result_word(step, reading, fault_of(record)), change_text(step, reading)
        is_number = reading is not None and reading.interval is not None
        entries = {"cell": Entry(cell), "result": Entry(word, tone=tone_of(word))}
        entries["change"] = Entry(text * is_number, reading.ratio if reading else None)
        title = f"{number}. {purpose_text(step)}: {head} against {base}"
        rows.append(Row(entries, title, word, notes=[text] * (not is_number)))
    return Table(
        [Column(title, is_text=True) for title in ("cell", "result", "change")], rows, "step"
    )
