"""Compares a cell's outputs and gradients between the two sides of a comparison.

The results are those that each side's first child saved for the output check. Nearly always they
are within the tolerance, and one short job shows it. Otherwise the difference is blamed on the
code only if the weights and inputs are the same, and neither rounding nor chance explains it.
"""

from __future__ import annotations

from benchcell_child.contract.messages import (
    CheckMethod,
    CompareOutputs,
    DigestWeights,
    OutputsCompared,
    Prepare,
    Prepared,
    Recording,
    WeightsDigested,
)
from benchcell_child.contract.outcomes import Phase

from ...cells import Gate
from ...processes.faults import Fault
from ...results.metric_changes import MetricChange, MetricVerdict
from ...results.warning_codes import WarningCode
from ..member_state import MemberState
from ..reference import Reference, snr_floor
from ..runner import Host, Progress

_Outcome = tuple[MetricVerdict, str | None]  # with the reason

_RANDOM = "they differ, but the model is random, and the sides may have drawn other numbers"


def compare_outputs(
    base: MemberState, head: MemberState, gate: Gate | None, host: Host, progress: Progress
) -> MetricChange | None:
    """Returns the verdict. It is None if the outputs cannot be compared and are not gated."""
    cell = base.member.cell
    if not cell.check and gate is None:
        return None
    progress(cell.id, Phase.CHECK)
    own_tolerance = gate.threshold if gate else None
    tolerance = cell.tolerance if own_tolerance is None else own_tolerance
    job = CompareOutputs(str(base.recordings), str(head.recordings), tolerance, cell.ignore_outputs)
    try:
        if not cell.check:
            _record(base, host)
            _record(head, host)
        compared = host.run_job(head.member, head.log, job, OutputsCompared)
    except Fault as fault:
        compared = OutputsCompared(unchecked=f"they could not be compared ({fault.reason})")
    if compared.difference:
        allow_rounding = compared.is_numeric and cell.check and own_tolerance is None
        verdict, reason = _explain(compared.difference, allow_rounding, base, head, host)
    elif not compared.unchecked:
        verdict, reason = MetricVerdict.SAME, None
    elif gate:
        verdict, reason = MetricVerdict.INCONCLUSIVE, compared.unchecked
    else:
        return None
    return MetricChange(verdict=verdict, gated=gate is not None, reason=reason)


def _record(state: MemberState, host: Host) -> None:
    """Saves the results of a cell that has `check: false`, and so saved none when it was timed."""
    state.recordings.mkdir()
    job = Prepare(True, Recording(str(state.recordings)), state.facts.dynamic_dims)
    host.run_job(state.member, state.log, job, Prepared)


def _explain(
    difference: str, allow_rounding: bool, base: MemberState, head: MemberState, host: Host
) -> _Outcome:
    """Finds out whether anything but the code explains a difference."""
    if base.facts.digest != head.facts.digest and not _have_same_weights(base, head, host):
        reason = "they differ, but the weights or inputs differ between the sides too"
        return MetricVerdict.INCONCLUSIVE, reason
    if allow_rounding and (excuse := _ask_the_reference(base, head, host)):
        return excuse
    is_random = any(WarningCode.NONDETERMINISTIC in state.warnings for state in (base, head))
    if is_random and not allow_rounding:
        return MetricVerdict.INCONCLUSIVE, _RANDOM
    return MetricVerdict.WORSE, difference


def _have_same_weights(base: MemberState, head: MemberState, host: Host) -> bool:
    if base.differs_between_processes or head.differs_between_processes:
        return False
    try:
        old, new = (
            host.run_job(state.member, state.log, DigestWeights(), WeightsDigested)
            for state in (base, head)
        )
    except Fault:
        return False
    return old == new


def _ask_the_reference(base: MemberState, head: MemberState, host: Host) -> _Outcome | None:
    """Puts the head's results through the base side's whole output check. None if they fail it."""
    visitor = MemberState(base.member, head.folder / "on-the-base", base.log, facts=head.facts)
    visitor.folder.mkdir()
    visitor.recordings.symlink_to(head.recordings)
    reference = Reference(host, [visitor], own_state=False)
    try:
        findings = reference.apply_tolerance()
        reference.look_closer(findings)
    except Fault:
        return None
    result = findings.results[visitor]
    if findings.facts.differs_between_processes or result.accuracy.method is CheckMethod.DRAWS:
        return MetricVerdict.INCONCLUSIVE, _RANDOM
    if result.problem:
        return None
    if result.unchecked:
        return MetricVerdict.INCONCLUSIVE, f"they differ, but {result.unchecked}"
    if snr_floor(base) is not None:
        return (
            MetricVerdict.SAME,
            "they differ, and both are within `min_snr_db` of the base's eager",
        )
    return MetricVerdict.SAME, "they differ only by rounding"
