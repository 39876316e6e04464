"""Turns what was learnt about a member into its record."""

from __future__ import annotations

from dataclasses import replace
from statistics import fmean, median, median_high
from typing import Any, cast

from benchcell_child.contract.messages import Finished
from benchcell_child.contract.outcomes import Allocator, Phase, Status

from ..analysis.means import latency_of, usual_call_s
from ..cells import Comparing, Member, Stopping
from ..ids import AXIS_DEFAULTS
from ..metrics import METRICS, Metric, Sampling
from ..processes.faults import Fault
from ..processes.machine import description
from ..results.records import (
    CellWarning,
    Evidence,
    Machine,
    Measured,
    ProcessSamples,
    Record,
    WarningCode,
)
from . import allocator
from .member_state import MemberState
from .runner import Host
from .speedups import Speedup
from .warnings import find_warnings, uneven_text

_TEXTS_WITH_TIMES = {
    WarningCode.UNEVEN.value: uneven_text,
    WarningCode.PAGE_FAULTS.value: allocator.effect_text,
}


def record_of(state: MemberState, baseline: MemberState, stopping: Stopping, host: Host) -> Record:
    """Returns the record of a member whose group has been measured."""
    member, report = state.member, state.first_report
    build = None if member.skip else host.known_build(member.side)
    record = replace(
        _planned_record(member),
        accuracy=state.accuracy,
        evidence=_evidence(report) if report else None,
        machine=cast(Machine, description.describe(build, report)),
        launch=host.launch_method(member.side) if build else None,
        allocator=_allocator_of_the_times(build.allocator) if build else None,
        processes=_processes(state),
    )
    if member.skip:
        return record
    if state.fault:
        return _with_warnings(_failed(record, state.fault), state.warnings)
    # The members of a group get different numbers of replicates, and the machine's speed drifts
    # meanwhile. A member's own median would show that drift as a difference from the baseline.
    speedup = Speedup.of(state, baseline, stopping) if state.pairings else None
    time_s = _time_s(baseline) / speedup.ratio.value if speedup else _time_s(state)
    values: dict[str, Any] = {m.field: _value_of(m, state, baseline, time_s) for m in METRICS}
    effect, singles = allocator.Effect.of(state.results), [r.single_calls for r in state.results]
    record = replace(
        record,
        **values,
        unit=state.results[0].report.unit,
        latency=latency_of(state.single_calls_s),
        wall_latency=latency_of([s for calls in singles for s in calls.wall_seconds]),
        steady_time_s=effect.steady and effect.steady * time_s,
        group_times_s=effect.groups and (effect.groups[0] * time_s, effect.groups[1] * time_s),
    )
    record = _with_warnings(record, dict(find_warnings(state, record)) | state.warnings)
    if effect.steady or effect.groups:
        record = _with_warnings(record, {WarningCode.PAGE_FAULTS: allocator.effect_text(record)})
    if state.fallback:
        return replace(record, status=Status.FALLBACK, reason=state.fallback)
    # A comparison sets a cell against itself, which is meaningful even if it is unchecked.
    is_unchecked = state.is_unchecked or baseline.is_unchecked
    if (isinstance(stopping, Comparing) or not is_unchecked) and baseline.healthy and speedup:
        return _with_speedup(
            record, baseline, replace(speedup, shortfall=None) if state.is_behind else speedup
        )
    return record


def scaled(record: Record, factor: float) -> Record:
    """Returns the record as if each call had taken `factor` times as long."""
    values: dict[str, Any] = {}
    for metric in METRICS:
        if value := metric.value_of(record):
            if metric.sampling in (Sampling.EVERY_TURN, Sampling.EVERY_CALL, Sampling.SHARE):
                values[metric.field] = value * factor
            elif metric.sampling is Sampling.PER_SECOND:
                values[metric.field] = value / factor
    steady_s, groups_s = record.steady_time_s, record.group_times_s
    record = replace(
        record,
        **values,
        steady_time_s=steady_s and steady_s * factor,
        group_times_s=groups_s and (groups_s[0] * factor, groups_s[1] * factor),
    )
    warnings = (
        CellWarning(one.code, _TEXTS_WITH_TIMES[one.code](record))
        if one.code in _TEXTS_WITH_TIMES
        else one
        for one in record.warnings
    )
    return replace(record, warnings=tuple(warnings))


def lost(member: Member, reason: str) -> Measured:
    """Returns the result of a member whose group never came back from a cluster."""
    record = _planned_record(member)
    if not member.skip:
        record = _failed(record, Fault(Status.CRASHED, reason, Phase.START))
    return Measured(record, "")


def _planned_record(member: Member) -> Record:
    """Returns a record that holds only what is known before anything runs."""
    cell = member.cell
    axes = {axis: getattr(cell.workload, axis) for axis in AXIS_DEFAULTS}
    if cell.all_threads:
        axes["threads"] = "all"
    axes.update(cell.replaced_axes)
    record = Record(
        **cell.identity(),
        status=Status.OK,
        group=cell.group,
        cache=cell.workload.cache,
        optimizer=cell.workload.optimizer,
        axes={
            axis: str(value)
            for axis, value in axes.items()
            if str(value) != str(AXIS_DEFAULTS[axis])
        },
    )
    if skip := member.skip:
        return replace(record, status=Status.SKIPPED, reason=skip.reason, skipped_by=str(skip.by))
    return record


def _evidence(report: Finished) -> Evidence:
    clocks = report.device.clocks_mhz
    return cast(Evidence, {**report.evidence, "clocks_mhz": clocks} if clocks else report.evidence)


def _failed(record: Record, fault: Fault) -> Record:
    return replace(
        record,
        status=fault.status,
        reason=fault.reason,
        reason_code=fault.reason_code.value if fault.reason_code else None,
        phase=fault.phase.value,
        skipped_by=fault.skipped_by.value if fault.skipped_by else None,
    )


def _with_warnings(record: Record, warnings: dict[WarningCode, str]) -> Record:
    added = (CellWarning(code.value, message) for code, message in warnings.items())
    return replace(record, warnings=(*record.warnings, *added))


def _allocator_of_the_times(setting: str) -> str:
    return Allocator.SYSTEM.value if setting == Allocator.AUTO else setting


def _with_speedup(record: Record, baseline: MemberState, speedup: Speedup) -> Record:
    ratio = speedup.ratio
    if ratio.interval and speedup.shortfall:
        record = _with_warnings(record, {WarningCode.IMPRECISE: speedup.shortfall})
    return replace(
        record,
        baseline=baseline.member.cell.id,
        baseline_fuser=baseline.member.cell.fuser.name,
        speedup=ratio.value,
        speedup_interval=ratio.interval,
        speedup_allocator=speedup.allocator and speedup.allocator.value,
    )


def _time_s(state: MemberState) -> float:
    return median(result.value() for result in allocator.typical(state.results))


def _value_of(
    metric: Metric, state: MemberState, baseline: MemberState, time_s: float
) -> float | None:
    """Combines the children's readings as the metric's `sampling` says."""
    if metric.sampling is Sampling.EVERY_TURN:
        return time_s
    if metric.sampling is Sampling.EVERY_CALL:
        return _mean_of_calls(state, baseline)
    if metric.quantity is None:
        return None
    first, *later = (result.report.readings.get(metric.quantity) for result in state.results)
    if metric.sampling is Sampling.FIRST_PROCESS:
        return first
    if metric.sampling is Sampling.PER_SECOND:
        return first / time_s if first is not None else None
    readings = [reading for reading in later if reading is not None]
    if metric.sampling is Sampling.LATER_PROCESSES:
        return median(readings) if readings else None
    if metric.sampling is Sampling.SHARE:
        return first and median([first, *readings]) * time_s
    return None if first is None else median_high([first, *readings])


def _mean_of_calls(state: MemberState, baseline: MemberState) -> float:
    """Returns the mean of the typical children's means, without the drift of the machine's speed.

    The baseline's usual time in each replicate stands for that speed. Its median cannot, because
    that jumps between two values if about half of the samples hold a slow call.
    """
    own_typical = allocator.typical(state.results)
    yardsticks = allocator.typical(baseline.results) if state.pairings else []
    pairs = [
        (p.baseline, p.own)
        for p in state.pairings
        if p.baseline in yardsticks and p.own in own_typical
    ]
    if not pairs:
        pairs, yardsticks = [(result, result) for result in own_typical], own_typical
    usual_s = median(usual_call_s(result.turns) for result in yardsticks)
    return usual_s * fmean(own.mean_s / usual_call_s(base.turns) for base, own in pairs)


def _processes(state: MemberState) -> tuple[ProcessSamples, ...]:
    return tuple(
        ProcessSamples(
            pid=result.pid,
            samples_s=tuple(float(f"{seconds:.5g}") for seconds in result.samples()),
            calls_per_sample=result.turns[-1].calls_per_sample,
            page_faults_per_call=result.faults,
            cpus=result.cpus,
            sources=tuple(sorted(state.sources)) if result is state.results[0] else (),
        )
        for result in state.results
    )
