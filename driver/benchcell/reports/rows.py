"""Turns each kind of result into rows, which the formats for programs read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ..analysis.history.analysis import History
from ..analysis.history.changes import Change
from ..analysis.history.gaps import MISSING, state_of
from ..analysis.verdicts import is_new_and_failing
from ..results.bisects import Bisect
from ..results.comparisons import REGRESSIONS, Comparison, Verdict
from ..results.records import Record, Status
from ..results.run_info import RunInfo
from ..results.saved import Saved, SavedBisect, SavedComparison
from . import bisect_steps, causes, comparison, headline
from . import history_wording as wording

Problem = Literal["failure", "error", "skipped"]

# Fields of a record that a flat row leaves out, or spreads over columns of their own.
_NESTED = "format shape warnings speedup_interval accuracy evidence machine processes axes causes"
_LATENCIES = ("latency", "wall_latency")
# A status that is not listed is an error, and a verdict that is not listed passes.
_PROBLEM_OF_STATUS: dict[Status, Problem | None] = {
    Status.OK: None,
    Status.SKIPPED: "skipped",
    Status.FALLBACK: "skipped",
    Status.WRONG: "failure",
}
_PROBLEM_OF_VERDICT: dict[Verdict, Problem] = {
    **dict.fromkeys(REGRESSIONS, "failure"),
    **dict.fromkeys((Verdict.SKIPPED, Verdict.FAILING, Verdict.INCONCLUSIVE), "skipped"),
}


@dataclass(frozen=True)
class Row:
    """One cell's result, or something that is lacking."""

    id: str
    problem: Problem | None = None  # a failure is what made the command fail
    message: str = ""  # about the problem
    notes: Sequence[str] = ()
    data: dict[str, Any] | None = None  # as it was saved
    flat: dict[str, Any] | None = None  # the same, without nested values
    record: Record | None = None  # of a comparison, the head's if there is one
    is_removed: bool = False  # whether only the base has it
    log: str = ""  # if the cell failed


@dataclass(frozen=True)
class Sheet:
    """The rows of one folder, or of a history."""

    name: str
    rows: Sequence[Row]
    summary: str
    gap: str | None = None
    is_current: bool = True  # False if a later night replaces it
    is_comparison: bool = False
    info: RunInfo | None = None

    def labelled(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Adds the folder's name, and what it lacks if it is incomplete or a shard."""
        return {"run": self.name, **fields, **({"run_gap": self.gap} if self.gap else {})}


def latest_records(sheets: Sequence[Sheet]) -> dict[str, tuple[Record, str | None]]:
    """Returns a comparison's head side or else the last run's record, by id, with its run's gap."""
    return {
        row.id: (row.record, sheet.gap)
        for sheet in sorted(sheets, key=lambda sheet: sheet.is_comparison)
        for row in sheet.rows
        if sheet.is_current and row.record and not row.is_removed
    }


def of_folder(saved: Saved) -> Sheet:
    """Returns a row for each saved line, and an error for each planned cell that has none."""
    summary = [saved.gap if saved.missing else None, *saved.header]
    if isinstance(saved, SavedBisect):
        return Sheet(str(saved.folder), list(_of_bisect(saved.bisect)), "", saved.gap)
    if isinstance(saved, SavedComparison):
        rows = [_of_comparison(line, saved) for line in saved.comparisons]
        summary = [headline.headline(saved.comparisons, saved.in_turns, len(saved.missing))]
        summary.append(None if saved.missing else saved.gap)
    else:
        rows = [_of_record(record, saved) for record in saved.records]
    why = saved.gap if saved.damage else "missing: its job was stopped, or its shard is absent"
    rows += [Row(cell, "error", why or "") for cell in saved.missing]
    if saved.gap and not saved.missing:  # the ids of the missing cells are not known
        rows.append(Row("missing cells", "error", saved.gap))
    sheet = Sheet(str(saved.folder), rows, "; ".join(filter(None, summary)), saved.gap_or_shard)
    return replace(sheet, is_comparison=isinstance(saved, SavedComparison))


def _log(record: Record | None, saved: Saved) -> str:
    return saved.log_end(record) if record and record.status.failed else ""


def _of_record(record: Record, saved: Saved) -> Row:
    left_out = (*_NESTED.split(), *_LATENCIES)
    flat = {field: value for field, value in vars(record).items() if field not in left_out}
    flat["speedup_low"], flat["speedup_high"] = record.speedup_interval or (None, None)
    flat["warnings"] = " ".join(warning.code for warning in record.warnings)
    flat |= {k: (record.machine or {}).get(k) for k in ("host", "cpu", "accelerator", "torch")}
    for name in _LATENCIES:
        if latency := getattr(record, name):
            flat |= {f"{name}.{key}": value for key, value in vars(latency).items()}
    flat |= {f"shape.{key}": value for key, value in record.shape.items()}
    problem = _PROBLEM_OF_STATUS.get(record.status, "error")
    row = Row(record.id, problem, f"{record.status}: {record.reason}", log=_log(record, saved))
    return replace(row, data=vars(record), flat=flat, record=record)


def _of_comparison(line: Comparison, saved: Saved) -> Row:
    flat = {key: getattr(line, key) for key in ("id", "verdict", "reason", "time_ratio")}
    flat["time_ratio_low"], flat["time_ratio_high"] = line.time_ratio_interval or (None, None)
    for side, record in (("base", line.base), ("head", line.head)):
        flat[f"{side}_status"] = record.status if record else None
        flat[f"{side}_time_s"] = record.time_s if record else None
    for name, change in line.metrics.items():
        flat |= {f"{name}.{key}": getattr(change, key) for key in ("verdict", "base", "head")}
    return Row(
        line.id,
        "error" if is_new_and_failing(line) else _PROBLEM_OF_VERDICT.get(line.verdict),
        f"{line.verdict}: {line.reason}",
        [*comparison.remarks(line), *map(causes.text, line.causes)],
        data=vars(line),
        flat=flat,
        record=line.head or line.base,
        is_removed=line.head is None,
        log=_log(line.head or line.base, saved),
    )


def _of_bisect(record: Bisect) -> Iterator[Row]:
    """Yields the whole record, and then a flat row for each cell of each step."""
    yield Row("", data=record.to_dict())
    for number, step, cell, reading in bisect_steps.readings(record):
        low, high = (reading and reading.interval) or (None, None)
        flat = {
            "id": cell,
            "step": number,
            **{key: getattr(step, key) for key in ("purpose", "attempt", "base", "head")},
            "title": record.title(step.head),
            "metric": reading.metric if reading else step.metric,
            "result": bisect_steps.result_word(step, reading, bisect_steps.fault_of(record)),
            "reason": reading.reason if reading else step.untestable,
            "ratio": reading and reading.ratio,
            "ratio_low": low,
            "ratio_high": high,
            "base_value": reading and reading.base,
            "head_value": reading and reading.head,
            "is_culprit": step.head in record.culprits,
        }
        yield Row(cell, flat=flat)


def of_history(history: History) -> Sheet:
    """Returns a row for each cell, which fails while a change for the worse lasts."""
    last, rows = history.nights[-1], []
    for cell in history.series:
        notes = []
        for change in history.changes_by_cell.get(cell, ()):
            notes += [_described(change, history), *wording.remarks(change, history)]
            notes += filter(None, [wording.command(change, history)])
        row = Row(cell, notes=notes + [gap.text for gap in history.gaps if cell in gap.cells])
        if losses := history.lasting_losses(cell):
            message = "; ".join(_described(loss, history) for loss in losses)
            row = replace(row, problem="failure", message=message)
        elif state := state_of(last, cell):
            is_error = state == MISSING or last.has_failed(cell)
            row = replace(row, problem="error" if is_error else "skipped")
            row = replace(row, message=f"{state} on the last night")
        rows.append(row)
    rows += [Row(gap.text, "error", gap.text) for gap in history.gaps if not gap.cells]
    return Sheet("history", rows, wording.headline(history))


def _described(change: Change, history: History) -> str:
    return f"{change.kind}: {wording.sentence(change, history)}"


def in_history(row: Row, saved: Saved, history: History, index: int) -> Row:
    """Adds the night's date and commit, and the cell's changes, to a row of that night."""
    if row.data is None or row.flat is None:
        return row
    night = history.nights[index]
    fields: dict[str, Any] = {"started": saved.info.started, "commit": night.head.commit}
    if night.base:
        chained = next((one.levels.get(index) for one in history.series[row.id]), None)
        fields |= {"base_commit": night.base.commit, "chained_time_ratio": chained}
    own = history.changes_by_cell.get(row.id, ())
    changes = [_change_fields(change, history) for change in own if change.night == index]
    as_text = {
        "changes": " | ".join(f"{change['kind']}: {change['text']}" for change in changes),
        "change_commands": "; ".join(filter(None, (change["command"] for change in changes))),
    }
    data = row.data | fields | {"changes": changes}
    return replace(row, data=data, flat=row.flat | fields | as_text)


def _change_fields(change: Change, history: History) -> dict[str, Any]:
    before, after = change.amounts or (None, None)
    return {
        "kind": change.kind,
        "metric": change.track.name,
        "verdict": "worse" if change.is_worse else "better",
        "advice": False,
        "ratio": change.ratio,
        "interval": change.interval,
        "before": before,
        "after": after,
        "good": change.good.commit,
        "bad": change.bad.commit,
        "command": wording.command(change, history),
        "text": "; ".join([wording.sentence(change, history), *wording.remarks(change, history)]),
    }
