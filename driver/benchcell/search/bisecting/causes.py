"""Finds out why each culprit of a bisect made its cells slower, or faster."""

from __future__ import annotations

from dataclasses import replace

from ...execute.two_sides import TwoSides
from ...metrics import TIME
from ...results.bisects import Effect, Finding
from ...results.causes import Cause
from ...results.comparisons import Verdict
from ...sides.revisions.checkouts import Untestable
from .history import History
from .journal import Journal

# The threshold, so that a culprit counts even if it is under the manifest's.
_SHARE_OF_THE_CHANGE = 0.5


def add_causes(journal: Journal, history: History, sides: TwoSides) -> None:
    """Profiles each culprit against the version before it, unless the journal has its causes."""
    record, listener = journal.record, sides.session.listener
    for culprit in record.culprits:
        if culprit in record.causes:
            continue
        findings = [f for f in record.findings if f.culprits[:1] == (culprit,)]
        causes, is_profiled = list[Cause](), False
        for finding in findings:
            for effect in finding.effects:
                listener.line(f"profiling {effect.cell} at {record.title(culprit)}")
                found = _causes_of(effect, finding, journal, history, sides)
                causes += found or ()
                is_profiled = is_profiled or found is not None
        if is_profiled:
            journal.add_causes(culprit, sorted(causes, key=lambda cause: -abs(cause.delta_s)))


def _causes_of(
    effect: Effect, finding: Finding, journal: Journal, history: History, sides: TwoSides
) -> list[Cause] | None:
    """Returns None if the cell could not be profiled."""
    reading, notice = effect.reading, sides.session.listener.notice
    versions = [finding.against or journal.record.good, finding.suspects[0]]
    is_faster = journal.record.for_ == Verdict.FASTER
    base, head = map(history.side, reversed(versions) if is_faster else versions)
    try:
        (pair,) = sides.planner.pairs(*sides.pinning.sides(base, head), [effect.cell])
    except Untestable as error:
        notice(f"could not profile {effect.cell}: {error}")
        return None
    pair = pair.only_for(TIME.name)
    if reading.metric == TIME.name and reading.ratio:
        change = max(reading.ratio, 1 / reading.ratio) - 1
        pair = pair.measured_with(threshold=min(pair.threshold, _SHARE_OF_THE_CHANGE * change))
    sides.session.listener.start(1)
    ((_, comparison),) = sides.measure([pair], profile=True)
    sides.session.listener.advance(1)
    if comparison.explained_share is None:
        if comparison.verdict is not Verdict.SLOWER:
            notice(f"{effect.cell} has no causes, because its time does not clearly differ here")
        return None
    return list(map(_as_saving, comparison.causes) if is_faster else comparison.causes)


def _as_saving(cause: Cause) -> Cause:
    """Turns a cost of the older version, at its own line, into a saving of the newer one."""
    low, high = cause.delta_interval
    return replace(
        cause,
        delta_s=-cause.delta_s,
        delta_interval=(-high, -low),
        base_shapes=cause.head_shapes,
        head_shapes=cause.base_shapes,
        base_calls=cause.head_calls,
        head_calls=cause.base_calls,
    )
