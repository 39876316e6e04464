"""Runs one replicate: a fresh child for each member, prepared one by one, then timed in turns."""

from __future__ import annotations

import contextlib
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from benchcell_child.contract.messages import (
    Finish,
    Prepare,
    Prepared,
    Recording,
    TakeTurn,
    TryNewValues,
    Turn,
    WarmUp,
)
from benchcell_child.contract.outcomes import Phase, ReasonCode, Status

from ..processes.faults import Fault, KeeperLost
from ..processes.scratch import remove_tree
from ..results.warning_codes import WarningCode
from . import turns
from .clock_check import ClockCheck
from .member_state import ChildResult, MemberState
from .memory_budget import MemoryBudget, OverOwnLimit
from .runner import Host, Progress, Runner

# The first child warms up for long enough to find a slow start. Later children make as many calls
# as were slow in the first, and a few more.
_FIRST_WARMUP_CALLS = 32
_LATER_WARMUP_CALLS = 3


class DoesNotFit(Exception):
    """The children of this replicate cannot be alive at the same time."""

    def __init__(self, failed: MemberState | None) -> None:
        super().__init__()
        # The member whose child failed beside the others, and may work alone. None if the device
        # admits only one process.
        self.failed = failed


class Replicate:
    def __init__(
        self,
        host: Host,
        states: Sequence[MemberState],
        progress: Progress,
        recording: Recording | None = None,
    ) -> None:
        """With `recording`, the children act as first children again, and record as it says."""
        self._host, self._states, self._progress = host, states, progress
        self._recording = recording
        self._clocks: dict[MemberState, ClockCheck] = defaultdict(ClockCheck)
        self._runners: dict[MemberState, Runner] = {}
        self._prepared: dict[MemberState, Prepared] = {}
        self._budget = MemoryBudget(host.free_memory())
        self._shuffler = random.Random()

    def run(self) -> dict[MemberState, ChildResult]:
        """Returns the results of the members that finished, and sets the fault of the others."""
        results: dict[MemberState, ChildResult] = {}
        try:
            results = self._run()
            return results
        finally:
            for runner in self._runners.values():
                runner.end()
            for state in self._states:
                if state in results:
                    state.facts = self._prepared[state].facts or state.facts
                elif not state.results:
                    remove_tree(state.cache)  # its next child is a first child again

    def _run(self) -> dict[MemberState, ChildResult]:
        mean_preparation_s = 0.0
        for state in self._shuffler.sample(self._states, len(self._states)):
            with self._running(state):
                self._prepare(state)
                mean_preparation_s += self._runners[state].spent_s / len(self._states)
        if not self._runners:
            return {}
        workload = self._states[0].member.cell.workload
        with self._host.claim_cpus(workload.threads, workload.device) as (cpus, exclusive):
            call_times = [self._warm_up(state, cpus) for state in list(self._runners)]
            rounds = turns.rounds_for(max(call_times), mean_preparation_s)
            taken = turns.take_rounds(list(self._runners), self._take_turn, rounds, self._shuffler)
        results = {}
        for state, (own_turns, settled) in taken.items():
            if not exclusive:
                warning = "another benchcell run was using the same CPUs"
                state.warnings[WarningCode.OVERSUBSCRIBED] = warning
            with self._running(state):
                runner = self._runners[state]
                report = runner.finish(Finish())
                results[state] = ChildResult(
                    runner.pid, tuple(cpus), tuple(own_turns), settled, report
                )
                state.sources_seen.update(report.sources.items())
                if self._is_first(state) and state.member.cell.check:
                    self._try_new_values(state)
        return results

    def _is_first(self, state: MemberState) -> bool:
        return not state.results or self._recording is not None

    def _try_new_values(self, state: MemberState) -> None:
        """A fault here is not yet the member's: the reference may reject the values too."""
        state.new_values_fault = None
        try:
            state.new_values = self._runners[state].try_new_values(TryNewValues())
        except Fault as fault:
            state.new_values_fault = fault

    @contextlib.contextmanager
    def _running(self, state: MemberState) -> Iterator[None]:
        """Lets one child run, and freezes it afterwards. A fault ends only that child."""
        try:
            yield
            self._runners[state].freeze()
        except KeeperLost:
            if runner := self._runners.get(state):
                reason = "the child's parent, benchcell's keeper, was killed while it ran"
                state.fault = Fault(Status.CRASHED, reason, runner.phase)
            raise
        except Fault as fault:
            has_siblings = any(other is not state for other in self._runners)
            if has_siblings and _may_be_caused_by_siblings(fault):
                raise DoesNotFit(failed=state) from None
            state.fault = fault
            if state in self._runners:
                self._runners.pop(state).end()

    def _prepare(self, state: MemberState) -> None:
        runner = self._runners[state] = self._host.start_runner(
            state.member, state.cache, state.log, self._budget, self._progress
        )
        first, recording = self._is_first(state), None
        if first and state.member.cell.check:
            recording = self._recording or Recording(str(state.recordings))
            remove_tree(state.recordings)
            state.recordings.mkdir()
        self._prepared[state] = runner.prepare(Prepare(first, recording, state.facts.dynamic_dims))
        if len(self._states) > 1 and not self._prepared[state].shareable:
            raise DoesNotFit(failed=None)

    def _warm_up(self, state: MemberState, cpus: list[int]) -> float:
        """Returns the time of a call, or 0 if the child failed."""
        calls = state.slow_calls + _LATER_WARMUP_CALLS if state.results else _FIRST_WARMUP_CALLS
        with self._running(state):
            reply = self._runners[state].warm_up(WarmUp(tuple(cpus), calls))
            if not state.results:
                state.slow_calls = reply.slow_calls
            return reply.call_s
        return 0.0

    def _take_turn(self, state: MemberState) -> Turn | None:
        """Returns None if the child failed."""
        with self._running(state):
            asked_at = self._host.now()
            turn = self._runners[state].take_turn(TakeTurn(turns.TURN_S))
            if problem := self._clocks[state].problem_with(turn, asked_at, self._host.now()):
                raise Fault(Status.ERROR, problem, Phase.MEASURE)
            return turn
        return None


def _may_be_caused_by_siblings(fault: Fault) -> bool:
    """Whether the other children may hold what this one needed: memory, a port or a lock."""
    if fault.status is Status.OOM:
        return not isinstance(fault, OverOwnLimit)
    # The others have built the same model, so a failure to build it is not the model's own.
    in_build = fault.phase is Phase.BUILD and fault.status in (Status.ERROR, Status.TIMEOUT)
    return (in_build and fault.reason_code is None) or fault.reason_code is ReasonCode.IN_USE
