"""Turns what was learnt about a member into its record."""

from __future__ import annotations

import dataclasses
import math
from statistics import fmean, median
from typing import Any

from benchcell_child.contract.messages import Finished
from benchcell_child.contract.outcomes import Phase, Status

from ..cells import Member, Stopping
from ..ids import AXIS_DEFAULTS
from ..machine import description
from ..metrics import METRICS, TIME, Metric, Sampling
from ..processes.faults import Fault
from ..results.fingerprint import fingerprint
from ..results.records import CellWarning, Measured, ProcessSamples, Record
from ..results.warning_codes import WarningCode
from ..statistics.means import usual_call_s
from ..statistics.percentiles import latency_of
from ..statistics.stopping import rule_for
from .member_state import MemberState
from .runner import Host
from .warnings import find_warnings


def record_of(state: MemberState, baseline: MemberState, stopping: Stopping, host: Host) -> Record:
    """Returns the record of a member whose group has been measured."""
    member, report = state.member, state.first_report
    build = None if member.skip else host.known_build(member.side)
    record = dataclasses.replace(
        _planned_record(member),
        accuracy=state.accuracy,
        evidence=_evidence(report) if report else None,
        machine=description.describe(build, report),
        launch=host.launch_method(member.side) if build else None,
        allocator=build.allocator if build else None,
        fingerprint=fingerprint(
            member, baseline.member, stopping, description.build_facts(build), state.sources
        ),
        processes=_processes(state),
    )
    if member.skip:
        return record
    if state.fault:
        return _with_warnings(_failed(record, state.fault), state.warnings)
    values: dict[str, Any] = {
        metric.field: _value_of(metric, state, baseline) for metric in METRICS
    }
    values |= {"latency": latency_of(state.single_calls_s), "unit": state.results[0].report.unit}
    record = dataclasses.replace(record, **values)
    record = _with_warnings(record, dict(find_warnings(state, record)) | state.warnings)
    if state.fallback:
        return dataclasses.replace(record, status=Status.FALLBACK, reason=state.fallback)
    # A comparison sets a cell against itself, which is meaningful even if it is unchecked.
    is_proven = stopping.is_comparison or not (state.is_unchecked or baseline.is_unchecked)
    if is_proven and baseline.healthy and state.pairings:
        return _with_speedup(record, state, baseline, stopping)
    return record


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
        return dataclasses.replace(
            record, status=Status.SKIPPED, reason=skip.reason, skipped_by=str(skip.by)
        )
    return record


def _evidence(report: Finished) -> dict[str, Any]:
    clocks = report.device.clocks_mhz
    return {**report.evidence, "clocks_mhz": clocks} if clocks else report.evidence


def _failed(record: Record, fault: Fault) -> Record:
    return dataclasses.replace(
        record,
        status=fault.status,
        reason=fault.reason,
        reason_code=fault.reason_code.value if fault.reason_code else None,
        phase=fault.phase.value,
        skipped_by=fault.skipped_by.value if fault.skipped_by else None,
    )


def _with_warnings(record: Record, warnings: dict[WarningCode, str]) -> Record:
    added = (CellWarning(code.value, message) for code, message in warnings.items())
    return dataclasses.replace(record, warnings=(*record.warnings, *added))


def _with_speedup(
    record: Record, state: MemberState, baseline: MemberState, stopping: Stopping
) -> Record:
    rule = rule_for(stopping, state.member.side, baseline.member.side, state.fewest_replicates)
    log_ratios = state.log_ratios()
    ratio = rule.ratio(log_ratios)
    if ratio.interval and (message := rule.shortfall(log_ratios)):
        record = _with_warnings(record, {WarningCode.IMPRECISE: message})
    return dataclasses.replace(
        record,
        baseline=baseline.member.cell.id,
        baseline_fuser=baseline.member.cell.fuser.name,
        speedup=ratio.value,
        speedup_interval=ratio.interval,
    )


def _value_of(metric: Metric, state: MemberState, baseline: MemberState) -> float | None:
    """Combines the children's readings as the metric's `sampling` says."""
    if metric.sampling is Sampling.EVERY_TURN:
        return _value_in_turns(metric, state, baseline)
    if metric.sampling is Sampling.EVERY_CALL:
        return _mean_of_calls(metric, state, baseline)
    fresh = [result for result in state.results if not result.forked]
    first, *later = (result.report.readings.get(metric.quantity) for result in fresh)
    if metric.sampling is Sampling.LATER_PROCESSES:
        readings = [reading for reading in later if reading is not None]
        return median(readings) if readings else None
    if metric.sampling is Sampling.PER_SECOND:
        return first / _value_in_turns(TIME, state, baseline) if first is not None else None
    return first


def _value_in_turns(metric: Metric, state: MemberState, baseline: MemberState) -> float:
    """Returns the baseline's value over the member's ratio, so that the three always agree.

    The members of a group get different numbers of replicates, and the machine's speed drifts
    meanwhile. A member's own median would show that drift as a difference from the baseline.
    """
    if state.pairings and baseline.results:
        ratio = math.exp(fmean(state.log_ratios(metric)))
        return _value_in_turns(metric, baseline, baseline) / ratio
    return median(result.value(metric) for result in state.results)


def _mean_of_calls(metric: Metric, state: MemberState, baseline: MemberState) -> float:
    """Returns the mean of the children's means, without the drift of the machine's speed.

    The baseline's usual time in each replicate stands for that speed. Its median cannot, because
    that jumps between two values if about half of the samples hold a slow call.
    """
    if state.pairings and baseline.results:
        pairs, yardsticks = state.paired_results(), baseline.results
    else:
        pairs, yardsticks = [(result, result) for result in state.results], state.results
    usual_s = median(usual_call_s(result.turns) for result in yardsticks)
    return usual_s * fmean(own.value(metric) / usual_call_s(base.turns) for base, own in pairs)


def _processes(state: MemberState) -> tuple[ProcessSamples, ...]:
    return tuple(
        ProcessSamples(
            pid=result.pid,
            samples_s=tuple(float(f"{seconds:.5g}") for seconds in result.samples()),
            calls_per_sample=result.turns[-1].calls_per_sample,
            page_faults_per_call=median(turn.page_faults_per_call for turn in result.turns),
            cpus=result.cpus,
            forked=result.forked,
            sources=tuple(sorted(state.sources)) if result is state.results[0] else (),
        )
        for result in state.results
    )
