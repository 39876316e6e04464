"""Finds the warnings that a member's measurements call for."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from benchcell_child.contract.messages import DeviceReport, Quantity

from ..analysis import means, ratios
from ..processes.machine import cpus
from ..results.records import Record, WarningCode
from ..units import time_text
from .member_state import MemberState

_UNEVEN = 1.25  # the mean over the median


_LEAST_BUSY_SHARE = 0.7  # of a call; below it, a faster kernel would gain little


def find_warnings(state: MemberState, record: Record) -> Iterator[tuple[WarningCode, str]]:
    """Yields the code and the message of each warning, for a member that was timed."""
    report = state.results[0].report
    if report.mutated_inputs:
        yield (
            WarningCode.MUTATES_INPUTS,
            f"the model writes to {report.mutated_inputs[0]}; it is restored outside the timer",
        )
    if report.not_finite:
        yield (
            WarningCode.NOT_FINITE,
            f"{report.not_finite} holds NaN or infinity, from the start or after timing; "
            "such values can change how long a call takes",
        )
    if state.facts.has_denormals:
        yield (
            WarningCode.DENORMALS,
            "weights, inputs or outputs hold subnormal numbers, which slow many CPUs",
        )
    if not (state.facts.has_output or state.member.cell.is_plain_eager):
        yield (
            WarningCode.NO_OUTPUT,
            "the model returns nothing, so a compiler may drop its work unnoticed",
        )
    if state.facts.items_taken:
        yield (
            WarningCode.UNFINISHED,
            f"it returns an iterator that does not end, so the time is that of its first "
            f"{state.facts.items_taken:,} items",
        )
    elif state.facts.left_unfinished:
        yield (
            WarningCode.UNFINISHED,
            f"the call returns a {state.facts.left_unfinished}, and the work in that is not timed",
        )
    elif state.facts.work_after_call:
        yield (
            WarningCode.UNFINISHED,
            "a Python thread goes on working after the call, for "
            f"{'at least ' * (state.facts.work_after_call >= 1)}"
            f"{state.facts.work_after_call:.0%} of its time; wait for the thread before returning, "
            "or return its future",
        )
    if state.member.cell.workload.counted:
        yield (
            WarningCode.COUNTED,
            "later calls fail or do other work, so each process makes only the calls that "
            "`pedantic` asks for, and the time may include a cold start",
        )
    if report.not_eager:
        yield WarningCode.NOT_EAGER, f"{report.not_eager}, so this is not eager's time"
    if _is_unstable(state):
        yield (
            WarningCode.UNSTABLE,
            "the time never settled; the model may slow down, speed up or vary as it runs",
        )
    if _unevenness(record) > _UNEVEN and is_uneven(state):
        yield WarningCode.UNEVEN, uneven_text(record)
    yield from find_device_warnings(state)
    threads, usable = state.member.cell.workload.threads, cpus.usable_count()
    if threads > usable:
        yield (
            WarningCode.OVERSUBSCRIBED,
            f"{threads} threads on {usable} usable CPUs; lower `threads`",
        )
    elif report.threads > threads:
        yield (
            WarningCode.OVERSUBSCRIBED,
            f"the model raised its thread count from {threads} to {report.threads}",
        )


def _unevenness(record: Record) -> float:
    return record.mean_s / record.time_s if record.mean_s and record.time_s else 1.0


def uneven_text(record: Record) -> str:
    return (
        f"some calls are much slower than the rest: the mean is {time_text(record.mean_s)}, "
        f"which is {_unevenness(record):.1f} times the median"
    )


def _is_unstable(state: MemberState) -> bool:
    """Whether the time kept drifting or jumping in most of the member's processes."""
    unstable = [
        result
        for result in state.results
        if not result.settled or ratios.is_erratic(result.samples())
    ]
    return len(unstable) > len(state.results) / 2


def is_uneven(state: MemberState) -> bool:
    """Whether the mean is well above the median, repeatably.

    Most of the member's children must show it. An only child must in both halves of its turns.
    """
    if len(state.results) > 1:
        uneven = [result for result in state.results if result.mean_s > _UNEVEN * result.value()]
        return len(uneven) > len(state.results) / 2
    turns = state.results[0].turns
    halves = turns[: len(turns) // 2], turns[len(turns) // 2 :]
    return len(turns) > 1 and all(
        means.mean_call_s(half) > _UNEVEN * median(turn.time_s for turn in half) for half in halves
    )


def find_device_warnings(state: MemberState) -> Iterator[tuple[WarningCode, str]]:
    """Yields the code and the message of each warning, for a member that was timed."""
    first = state.results[0]
    busy_s = first.report.readings.get(Quantity.DEVICE_TIME)
    if busy_s is not None and busy_s < _LEAST_BUSY_SHARE * median(first.samples()):
        yield WarningCode.LAUNCH_BOUND, _launch_bound(state)
    if first.report.evidence.get("copied_weight_bytes"):
        yield (
            WarningCode.COPIES_WEIGHTS,
            "this backend copies every weight in each call, and keeps a second set; to judge CUDA "
            "graphs, use inductor with `compile_mode: reduce-overhead`",
        )
    reports = [result.report.device for result in state.results]
    if throttled := [report for report in reports if report.throttled_by]:
        yield WarningCode.THROTTLED, _throttling(throttled[0])
    if any((result.report.device.processes or 0) > result.alive for result in state.results):
        yield WarningCode.DEVICE_SHARED, "another process was using the same GPU"
    if any(report.allocation_retries for report in reports):
        yield (
            WarningCode.DEVICE_FULL,
            "the GPU was so full that torch freed its cached memory during timed calls, which "
            "is slow; time fewer fusers together, or use a smaller shape",
        )


def _launch_bound(state: MemberState) -> str:
    """Says why the device is idle, which may be benchcell's doing and not the model's."""
    is_cold = state.member.cell.workload.cache == "cold"
    if is_cold or state.results[0].report.mutated_inputs:
        chore = "the caches are flushed" if is_cold else "its inputs are restored"
        cause = (
            f"each call is timed by itself, because {chore} before it, so the time is largely "
            "that of launching kernels and waiting for the device"
        )
    else:
        cause = (
            "the device waits for the host during much of a call, so the time is largely that of "
            "launching kernels"
        )
    return f"{cause}; `device time` leaves the waiting out"


def _throttling(report: DeviceReport) -> str:
    text = f"the GPU lowered its clock because of {' and '.join(report.throttled_by)}"
    clocks = report.clocks_mhz
    if {"sm", "sm_under_load", "sm_limit"} <= clocks.keys():
        text += (
            f": {clocks['sm']} MHz while this was timed and {clocks['sm_under_load']} MHz when it "
            f"ran without a pause, of at most {clocks['sm_limit']} MHz"
        )
    return text
