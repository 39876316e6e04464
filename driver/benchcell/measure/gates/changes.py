"""Gives each metric of a cell its verdict, once both sides have been timed."""

from __future__ import annotations

from collections.abc import Sequence

from ...analysis.verdicts import by_count
from ...cells import Comparing, Stopping
from ...metrics import GATE_METRICS, GRAPH_BREAKS_GATE, OUTPUT_GATE
from ...results.metric_changes import MetricChange
from ..member_state import MemberState
from ..runner import Host, Progress
from ..sampler import Sampler
from .footprints import Footprints
from .in_turns import MetricsInTurns
from .outputs import compare_outputs


def metric_changes(
    states: Sequence[MemberState], stopping: Stopping, host: Host, progress: Progress
) -> dict[str, MetricChange]:
    """Returns the verdicts by the metric's name. No timed child may be alive.

    There are none unless the members are one cell on two sides, and work on both.
    """
    is_pair = len(states) == 2 and all(state.healthy for state in states)
    if not (isinstance(stopping, Comparing) and is_pair):
        return {}
    base, head = states
    changes = {GRAPH_BREAKS_GATE.name: _graph_breaks(base, head, stopping)}
    if stopping.cares_about(OUTPUT_GATE.name):
        gate = stopping.gate_on(OUTPUT_GATE.name)
        changes[OUTPUT_GATE.name] = compare_outputs(base, head, gate, host, progress)
    if not stopping.quick:
        changes |= MetricsInTurns(base, head, stopping).changes()
        changes |= Footprints(base, head, stopping, Sampler(host, progress)).changes()
    return {name: change for name in GATE_METRICS if (change := changes.get(name))}


def _graph_breaks(base: MemberState, head: MemberState, stopping: Stopping) -> MetricChange | None:
    """Returns None for a cell in which dynamo traces nothing."""
    old, new = (state.results[0].report.evidence.get("graph_breaks") for state in (base, head))
    if old is None and new is None:
        return None
    gate = stopping.gate_on(GRAPH_BREAKS_GATE.name)
    allowed = gate.threshold if gate else None
    return by_count(old or 0, new or 0, gate is not None, allowed or 0)
