"""Turns what was learnt about a member into its record."""

from __future__ import annotations

import dataclasses
from statistics import median
from typing import Any

from ..plan.groups import Member, Skip, Stopping
from ..results import machine
from ..results.fingerprint import fingerprint
from ..results.records import CellWarning, Measured, ProcessSamples, Record, Status
from ..supervision import cpus
from ..supervision.launcher import Launcher
from . import statistics
from .stopping import is_enough, speedup
from .tally import Tally

_MANY_FAULTS = 16  # page faults a call, enough to show in its time


def record_of(tally: Tally, baseline: Tally, stopping: Stopping, launcher: Launcher) -> Record:
    member, cell = tally.member, tally.member.cell
    build = None if member.skip else launcher.build_of(member.side)
    sources = tally.sources
    record = Record(
        **cell.identity(),
        status=Status.OK,
        accuracy=tally.accuracy,
        machine=machine.describe(build, tally.timings[0].report if tally.timings else None),
        launch=launcher.launch_of(member.side) if build else None,
        allocator=build["allocator"] if build else None,
        fingerprint=fingerprint(member, baseline.member, stopping, build, sources),
    )
    if member.skip:
        return _skipped(record, member.skip)
    if fault := tally.fault:
        return dataclasses.replace(
            record,
            status=Status(fault.status),
            reason=fault.reason,
            phase=fault.phase,
            skipped_by=fault.skipped_by,
            evidence=tally.timings[0].report["evidence"] if tally.timings else None,
            warnings=_as_warnings(tally.warnings),
            processes=_processes(tally, sources),
        )
    ratio = speedup(tally, baseline, stopping)
    warnings = {**_warnings(tally, record.allocator), **tally.warnings}
    aims_at_precision = ratio and ratio.interval and stopping.threshold is None
    if aims_at_precision and not is_enough(tally, baseline, stopping):
        warnings["imprecise"] = (
            f"the interval is wider than the {stopping.precision * 100:g}% asked for; "
            "raise `budget`, or use a quieter machine"
        )
    return dataclasses.replace(
        record,
        status=Status.FALLBACK if tally.fallback else Status.OK,
        reason=tally.fallback,
        warnings=_as_warnings(warnings),
        baseline=baseline.member.cell.id if ratio else None,
        speedup=ratio.value if ratio else None,
        speedup_interval=ratio.interval if ratio else None,
        processes=_processes(tally, sources),
        **_figures(tally),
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


def _figures(tally: Tally) -> dict[str, Any]:
    time_s = median(median(timing.times) for timing in tally.timings)
    first, *later = (timing.report for timing in tally.timings)
    warm = [report["compile_s"] for report in later if report["compile_s"] is not None]
    work = (tally.facts or {})["work"]
    return {
        "time_s": time_s,
        "compile_s": first["compile_s"],
        "warm_compile_s": median(warm) if warm else None,
        "peak_memory_bytes": first["peak_memory_bytes"],
        "bytes_per_s": work["bytes"] / time_s if "bytes" in work else None,
        "flops_per_s": work["flops"] / time_s if "flops" in work else None,
        "evidence": first["evidence"],
    }


def _processes(tally: Tally, sources: dict[str, str]) -> tuple[ProcessSamples, ...]:
    return tuple(
        ProcessSamples(
            pid=timing.pid,
            samples_s=tuple(float(f"{seconds:.5g}") for seconds in timing.times),
            calls_per_sample=timing.turns[-1].calls_per_sample,
            page_faults_per_call=median(turn.page_faults_per_call for turn in timing.turns),
            cpus=timing.cpus,
            sources=tuple(sorted(sources)) if timing is tally.timings[0] else (),
        )
        for timing in tally.timings
    )


def _warnings(tally: Tally, allocator: str | None) -> dict[str, str]:
    facts, report = tally.facts or {}, tally.timings[0].report
    threads, usable = tally.member.cell.workload.threads, cpus.usable_count()
    restless = [not t.settled or statistics.is_erratic(t.times) for t in tally.timings]
    faults = [median(turn.page_faults_per_call for turn in t.turns) for t in tally.timings]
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
