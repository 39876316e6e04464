"""Finds the warnings that only a cell on an accelerator can get."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median

from benchcell_child.contract.messages import DeviceReport, Quantity

from ..results.warning_codes import WarningCode
from .member_state import MemberState

_LEAST_BUSY_SHARE = 0.7  # of a call; below it, a faster kernel would gain little


def find_device_warnings(state: MemberState) -> Iterator[tuple[WarningCode, str]]:
    """Yields the code and the message of each warning, for a member that was timed."""
    first = state.results[0]
    busy_s = first.report.readings.get(Quantity.DEVICE_TIME)
    if busy_s is not None and busy_s < _LEAST_BUSY_SHARE * median(first.samples()):
        yield WarningCode.LAUNCH_BOUND, _launch_bound(state)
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
