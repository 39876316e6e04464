"""Finds the warnings that a member's measurements call for."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from ..analysis import means, ratios
from ..processes.machine import cpus
from ..results.records import Record
from ..results.warning_codes import WarningCode
from ..units import time_text
from .device_warnings import find_device_warnings
from .member_state import MemberState

_UNEVEN = 1.25  # the mean over the median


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
    if not state.facts.has_output:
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
    elif state.facts.work_after_call:
        yield (
            WarningCode.UNFINISHED,
            "a Python thread goes on working after the call, for "
            f"{state.facts.work_after_call:.0%} of its time; wait for the thread before returning, "
            "or return its future",
        )
    if report.not_eager:
        yield WarningCode.NOT_EAGER, f"{report.not_eager}, so this is not eager's time"
    if _is_unstable(state):
        yield (
            WarningCode.UNSTABLE,
            "the time never settled; the model may slow down, speed up or vary as it runs",
        )
    unevenness = record.mean_s / record.time_s if record.mean_s and record.time_s else 1.0
    if unevenness > _UNEVEN and is_uneven(state):
        yield (
            WarningCode.UNEVEN,
            f"some calls are much slower than the rest: the mean is {time_text(record.mean_s)}, "
            f"which is {unevenness:.1f} times the median",
        )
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
    return all(
        means.mean_call_s(half) > _UNEVEN * median(turn.time_s for turn in half) for half in halves
    )
