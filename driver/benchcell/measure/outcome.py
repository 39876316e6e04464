"""Turns what was learnt about a member into its record."""

from __future__ import annotations

import dataclasses
from statistics import median
from typing import Any

from ..cells import Member, Skip, Stopping
from ..machine import cpus, description
from ..processes.launcher import Launcher
from ..results.fingerprint import fingerprint
from ..results.records import CellWarning, Measured, ProcessSamples, Record, Status
from ..statistics import ratios
from .member_state import MemberState
from .stopping import is_enough, speedup

_MANY_FAULTS = 16  # page faults a call, enough to show in its time


def record_of(
    state: MemberState, baseline: MemberState, stopping: Stopping, launcher: Launcher
) -> Record:
    member, cell = state.member, state.member.cell
    build = None if member.skip else launcher.build_of(member.side)
    sources = state.sources
    record = Record(
        **cell.identity(),
        status=Status.OK,
        accuracy=state.accuracy,
        machine=description.describe(build, state.timings[0].report if state.timings else None),
        launch=launcher.launch_of(member.side) if build else None,
        allocator=build["allocator"] if build else None,
        fingerprint=fingerprint(member, baseline.member, stopping, build, sources),
    )
    if member.skip:
        return _skipped(record, member.skip)
    if fault := state.fault:
        return dataclasses.replace(
            record,
            status=Status(fault.status),
            reason=fault.reason,
            phase=fault.phase,
            skipped_by=fault.skipped_by,
            evidence=state.timings[0].report["evidence"] if state.timings else None,
            warnings=_as_warnings(state.warnings),
            processes=_processes(state, sources),
        )
    ratio = speedup(state, baseline, stopping)
    warnings = {**_warnings(state, record.allocator), **state.warnings}
    aims_at_precision = ratio and ratio.interval and stopping.threshold is None
    if aims_at_precision and not is_enough(state, baseline, stopping):
        warnings["imprecise"] = (
            f"the interval is wider than the {stopping.precision * 100:g}% asked for; "
            "raise `budget`, or use a quieter machine"
        )
    return dataclasses.replace(
        record,
        status=Status.FALLBACK if state.fallback else Status.OK,
        reason=state.fallback,
        warnings=_as_warnings(warnings),
        baseline=baseline.member.cell.id if ratio else None,
        speedup=ratio.value if ratio else None,
        speedup_interval=ratio.interval if ratio else None,
        processes=_processes(state, sources),
        **_figures(state),
    )


def _skipped(record: Record, skip: Skip) -> Record:
    return dataclasses.replace(
        record, status=Status.SKIPPED, reason=skip.reason, skipped_by=skip.by
    )


def lost(member: Member, reason: str) -> Measured:
    """For a member whose group never came back."""
    record = Record(**member.cell.identity(), status=Status.CRASHED, reason=reason, phase="start")
    if member.skip:
        record = _skipped(dataclasses.replace(record, phase=None), member.skip)
    return Measured(record, "")


def _as_warnings(warnings: dict[str, str]) -> tuple[CellWarning, ...]:
    return tuple(CellWarning(code, message) for code, message in warnings.items())


def _figures(state: MemberState) -> dict[str, Any]:
    time_s = median(median(timing.times) for timing in state.timings)
    first, *later = (timing.report for timing in state.timings)
    warm = [report["compile_s"] for report in later if report["compile_s"] is not None]
    work = (state.facts or {})["work"]
    return {
        "time_s": time_s,
        "compile_s": first["compile_s"],
        "warm_compile_s": median(warm) if warm else None,
        "peak_memory_bytes": first["peak_memory_bytes"],
        "bytes_per_s": work["bytes"] / time_s if "bytes" in work else None,
        "flops_per_s": work["flops"] / time_s if "flops" in work else None,
        "evidence": first["evidence"],
    }


def _processes(state: MemberState, sources: dict[str, str]) -> tuple[ProcessSamples, ...]:
    return tuple(
        ProcessSamples(
            pid=timing.pid,
            samples_s=tuple(float(f"{seconds:.5g}") for seconds in timing.times),
            calls_per_sample=timing.turns[-1].calls_per_sample,
            page_faults_per_call=median(turn.page_faults_per_call for turn in timing.turns),
            cpus=timing.cpus,
            sources=tuple(sorted(sources)) if timing is state.timings[0] else (),
        )
        for timing in state.timings
    )


def _warnings(state: MemberState, allocator: str | None) -> dict[str, str]:
    facts, report = state.facts or {}, state.timings[0].report
    threads, usable = state.member.cell.workload.threads, cpus.usable_count()
    restless = [not t.settled or ratios.is_erratic(t.times) for t in state.timings]
    faults = [median(turn.page_faults_per_call for turn in t.turns) for t in state.timings]
    found = {
        "mutates-inputs": report["mutated"]
        and f"the model writes to {report['mutated'][0]}; it is restored outside the timer",
        "denormals": facts["denormals"]
        and "weights, inputs or outputs hold subnormal numbers, which slow many CPUs",
        "no-output": facts["no_output"]
        and "the model returns nothing, so a compiler may drop its work unnoticed",
        "not-eager": report["not_eager"] and f"{report['not_eager']}, so this is not eager's time",
        "unstable": 2 * sum(restless) > len(restless)
        and "the time never settled; the model may slow down, speed up or vary as it runs",
        "oversubscribed": (
            threads > usable and f"{threads} threads on {usable} usable CPUs; lower `threads`"
        )
        or (
            report["threads"] > threads
            and f"the model raised its thread count from {threads} to {report['threads']}"
        ),
        "page-faults": allocator == "system"
        and max(faults) > _MANY_FAULTS + 2 * min(faults)
        and "page faults differ widely between its processes; `allocator: steady` evens them out",
    }
    return {code: message for code, message in found.items() if message}
