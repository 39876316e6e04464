"""Describes the causes of a slow-down, in the same words for every kind of report."""

from __future__ import annotations

import dataclasses
import shlex
from collections.abc import Collection, Sequence

from .. import units
from ..analysis.verdicts import loses
from ..requests.commands import CompareRequest, NarrowRequest, RunRequest
from ..results.causes import Cause, CauseKind, explained_share
from ..results.comparisons import Comparison, Verdict
from ..results.records import Record, Status
from ..results.saved import SavedComparison, SavedRun
from .document import Note, Notes
from .text import escape_controls

_NAMES = {
    CauseKind.PYTHON: "Python",
    CauseKind.GRAPH_BREAK: "graph break",
    CauseKind.RECOMPILE: "recompile",
    CauseKind.OVERHEAD: "overhead",
}
_MOST_CELLS_IN_A_COMMAND = 3
_LONGEST_NAME = 90
_WHOLE_GAP = 1.15  # a larger sum is more than an error of measurement


def heading(causes: Sequence[Cause]) -> str:
    """Says how much of the gap the causes of one cell explain."""
    if not causes:
        return "no cause stands out from the noise"
    share = explained_share(causes)
    subject = "1 cause explains" if len(causes) == 1 else f"{len(causes)} causes explain"
    gap = f"the gap of {units.time_text(abs(causes[0].delta_s / (causes[0].share or 1)))}"
    if share > _WHOLE_GAP:
        return f"{subject} more than {gap}, because other parts make up for some of it"
    return f"{subject} {f'{share:.0%}' if share < 0.995 else 'all'} of {gap}"


def text(cause: Cause) -> str:
    """Describes a cause, as in `model.py:9: aten::mm +1.20 ms (+1.10 ms to +1.30 ms), ...`."""
    low, high = map(units.time_change_text, cause.delta_interval)
    title = _NAMES.get(cause.kind, cause.name)
    start = f"{cause.location}: " if cause.location else ""
    facts = [
        units.cut(cause.name, _LONGEST_NAME) if cause.kind in _NAMES else None,
        _change("calls", _count(cause.base_calls), _count(cause.head_calls)),
        _change("inputs", cause.base_shapes, cause.head_shapes),
        cause.detail,
    ]
    numbers = f"{units.time_change_text(cause.delta_s)} ({low} to {high}), {cause.share:.0%}"
    return "; ".join([f"{start}{title} {numbers}", *filter(None, facts)])


def note(title: str, causes: Sequence[Cause], cells: Sequence[str] = ()) -> Note:
    """Returns the causes of one cell, as a numbered list under their sum."""
    items = [Note(text(cause), f"{n}.", share=cause.share) for n, cause in enumerate(causes, 1)]
    return Note(heading(causes), name=title, blocks=[Notes(items)], cells=cells)


def of_records(records: Sequence[Record]) -> Notes:
    """Lists why the profiled cells of a run lose to their baselines, the worst first."""
    profiled = [record for record in records if record.explained_share is not None]
    return Notes(
        [
            note(f"Why {r.id} loses to {r.baseline_fuser or 'its baseline'}", r.causes, [r.id])
            for r in sorted(profiled, key=lambda record: record.speedup or 1)
        ]
    )


def of_comparisons(lines: Sequence[Comparison]) -> Notes:
    """Lists why the profiled cells of a comparison are slower."""
    profiled = [line for line in lines if line.explained_share is not None]
    return Notes([note(f"Why {x.id} is slower", x.causes, [x.id]) for x in profiled])


def command_for_comparisons(saved: SavedComparison) -> str | None:
    """Returns the command that would explain the worst slow-downs."""
    slower = [line for line in saved.comparisons if line.verdict is Verdict.SLOWER]
    slower.sort(key=lambda line: -(line.time_ratio or 1))
    return _command(saved, [line.id for line in slower]) if saved.info.in_turns else None


def command_for_records(saved: SavedRun) -> str | None:
    """Returns the command that would explain the worst of a run's losses to a baseline."""
    losers = [record for record in saved.records if loses(record.speedup, record.speedup_interval)]
    losers.sort(key=lambda record: record.speedup or 1)
    return _command(saved, [record.id for record in losers])


def command_to_narrow(saved: SavedRun, compiled: Collection[str]) -> str | None:
    """Returns the command that would narrow the worst of torch.compile's faults and losses."""
    request = saved.info.saved_request()
    failed = {record.id for record in saved.records if record.status.failed}
    faulty = [
        record
        for record in saved.records
        if record.id in compiled and record.baseline not in failed
        if record.status in (Status.WRONG, Status.ERROR, Status.CRASHED)
        or loses(record.speedup, record.speedup_interval)
    ]
    if not (faulty and isinstance(request, RunRequest)):
        return None
    faulty.sort(key=lambda record: record.speedup or 0)
    names = {field.name for field in dataclasses.fields(NarrowRequest)} & vars(request).keys()
    narrow = NarrowRequest(**{name: getattr(request, name) for name in names})
    cells = tuple(record.id for record in faulty[:_MOST_CELLS_IN_A_COMMAND])
    words = narrow.repeated(cells=cells, targets=request.targets or ("default",)).to_words()
    return escape_controls(shlex.join([*saved.program, *words]))


def _command(saved: SavedRun | SavedComparison, cell_ids: Sequence[str]) -> str | None:
    request = saved.info.saved_request()
    if not isinstance(request, RunRequest | CompareRequest) or request.profile or not cell_ids:
        return None
    return escape_controls(saved.rerun(*cell_ids[:_MOST_CELLS_IN_A_COMMAND], profile=True))


def _count(calls: float | None) -> str | None:
    return None if calls is None else f"{round(calls, 2):g}"


def _change(label: str, base: str | None, head: str | None) -> str | None:
    if base and head and base != head:
        return f"{label} {base} -> {head}"
    return f"{label} {head or base}" if head or base else None
