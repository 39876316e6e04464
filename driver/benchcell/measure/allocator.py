"""Works out what the C allocator does to a member's time, and which of its processes are typical.

Every process is timed under the ordinary allocator. One that has page faults is then timed again
under the steady one. Processes are told apart by their page faults, which no noise can change.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median, median_low

from benchcell_child.contract.catalogue import STEADY_VARIABLES
from benchcell_child.contract.outcomes import Allocator

from ..results.records import Record
from ..units import time_text
from .member_state import ChildResult, MemberState
from .runner import Host

_FAULT_S = 2e-6  # about the most that a page fault costs, as in a virtual machine
_NEGLIGIBLE = 0.03  # as a share of a call: page faults that cost less make no difference
_WORTH_SAYING = 1.1  # the least ratio between two times that a row gives


def is_tunable(state: MemberState, host: Host) -> bool:
    """Whether the member's children start with the ordinary allocator, and may change it."""
    build = host.known_build(state.member.side)
    on_cpu = state.member.cell.workload.device_kind == "cpu"
    return on_cpu and build is not None and build.allocator == Allocator.AUTO


def may_gain(state: MemberState, result: ChildResult) -> bool:
    """Whether a child has more page faults than the member's earlier ones had under `steady`."""
    unavoidable = min((one.steady.faults for one in state.results if one.steady), default=0.0)
    return _costs_more(result, unavoidable)


def _costs_more(result: ChildResult, faults: float) -> bool:
    return (result.faults - faults) * _FAULT_S > _NEGLIGIBLE * result.value()


def typical(results: Sequence[ChildResult]) -> list[ChildResult]:
    """Returns the processes that are like the median one. Usually that is all of them."""
    faults = median_low(result.faults for result in results)
    middle = next(result for result in results if result.faults == faults)
    return [r for r in results if not _costs_more(r, faults) and not _costs_more(middle, r.faults)]


def fault_share(result: ChildResult) -> float:
    """Estimates what avoidable page faults add to a call, as a share of its time without them."""
    steady = result.steady or result
    return max(result.faults - steady.faults, 0.0) * _FAULT_S / steady.value()


@dataclass(frozen=True)
class Effect:
    """What the allocator does to one member. Each time is a multiple of the typical one."""

    steady: float | None  # None if it makes no difference
    groups: tuple[float, float] | None  # if its processes fall into a fast and a slow group

    @classmethod
    def of(cls, results: Sequence[ChildResult]) -> Effect:
        usual = typical(results)
        fast, slow = _split(results) if len(usual) < len(results) else (list(results), [])
        groups = None
        if slow and _time(slow) > _WORTH_SAYING * _time(fast):
            groups = (_time(fast) / _time(usual), _time(slow) / _time(usual))
        steady = median((result.steady or result).value() / result.value() for result in usual)
        faulting = slow if groups else usual if steady * _WORTH_SAYING < 1 else []
        helps = any(1 + fault_share(result) > _WORTH_SAYING for result in faulting)
        return cls(steady if helps else None, groups)


def effect_text(record: Record) -> str:
    """Words the effect for the row of a record that has a steady time or two groups of times."""
    text = "glibc gives its memory back to the kernel after each call"
    if record.group_times_s:
        fast, slow = map(time_text, record.group_times_s)
        seen = [(one.page_faults_per_call or 0, median(one.samples_s)) for one in record.processes]
        text = (
            f"it takes {fast} in {_count_fast(seen)} of {len(seen)} processes and {slow} in the "
            "others, which have more page faults"
        )
    if record.steady_time_s:
        text += f"; with {STEADY_VARIABLES} it takes {time_text(record.steady_time_s)}"
    return text


def _time(results: Sequence[ChildResult]) -> float:
    return median(result.value() for result in results)


def _split(results: Sequence[ChildResult]) -> tuple[list[ChildResult], list[ChildResult]]:
    ordered = sorted(results, key=lambda result: result.faults)
    cut = _count_fast([(result.faults, result.value()) for result in results])
    return ordered[:cut], ordered[cut:]


def _count_fast(faults_and_times: Sequence[tuple[float, float]]) -> int:
    """Counts the processes below the largest step in the time that their page faults may cost."""
    ordered = sorted(faults_and_times, key=lambda process: process[0])
    costs = [math.log(ordered[0][1] + faults * _FAULT_S) for faults, _ in ordered]
    return max(range(1, len(costs)), key=lambda i: costs[i] - costs[i - 1])
