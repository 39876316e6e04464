"""The probe for times: a new child for each member, and their turns."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from benchcell_child.contract.messages import (
    Finish,
    NewValuesTried,
    Prepare,
    Prepared,
    Recording,
    SingleCallsTimed,
    TakeTurn,
    TimeSingleCalls,
    TryNewValues,
    Turn,
)
from benchcell_child.contract.outcomes import Phase, ReasonCode, Status
from benchcell_child.contract.suites import EndTest, TestEnded

from ..cells import Comparing, Stopping
from ..metrics import MEMORY_GATE
from ..processes.faults import Fault
from ..processes.scratch import remove_tree
from ..results.records import WarningCode
from . import allocator, single_calls, turns
from .building import build_together
from .clock_check import ClockCheck
from .member_state import ChildResult, MemberState
from .memory_budget import OverOwnLimit
from .sampler import Children
from .turns import Pace
from .warnings import is_uneven

# The first child warms up for long enough to find a slow start. Later children make as many calls
# as were slow in the first, and a few more.
_FIRST_WARMUP_CALLS = 32
_LATER_WARMUP_CALLS = 3
_LONGEST_PERIOD = 32  # in calls, of a recurring cost that is spread over the children


class DoesNotFit(Exception):
    """The children of this replicate cannot be alive at the same time."""

    def __init__(self, failed: MemberState | None) -> None:
        super().__init__()
        # The member whose child failed beside the others, and may work alone. None if the device
        # admits only one process.
        self.failed = failed


class Unsuited(Exception):
    """A test needs other values in its workload, so its group must start again."""

    def __init__(self, state: MemberState, fault: Fault) -> None:
        super().__init__()
        self.member, self.needs = state.member, fault.needs


class TimeProbe:
    """Times one replicate of some members. Use it once."""

    def __init__(
        self,
        states: Sequence[MemberState],
        baseline: MemberState,
        stopping: Stopping,
        recording: Recording | None = None,
    ) -> None:
        """With `recording`, the children act as first children again, and record as it says."""
        self._states, self._baseline, self._stopping = states, baseline, stopping
        self._recording = recording
        self._clocks: dict[MemberState, ClockCheck] = defaultdict(ClockCheck)
        self._prepared: dict[MemberState, Prepared] = {}
        self._preparing_s: dict[MemberState, float] = {}

    def on_fault(self, children: Children, state: MemberState, fault: Fault) -> None:
        has_siblings = any(other is not state for other in children.runners)
        if has_siblings and _may_be_caused_by_siblings(state, fault):
            raise DoesNotFit(failed=state) from None
        if fault.needs and state.may_start_again:
            raise Unsuited(state, fault) from None
        state.fault = fault

    def measure(self, children: Children) -> dict[MemberState, ChildResult]:
        """Returns the results of the members that finished, and sets the fault of the others."""
        self._children = children
        results: dict[MemberState, ChildResult] = {}
        try:
            results = self._measure()
            return results
        finally:
            children.end()
            for state in self._states:
                if state in results:
                    state.facts = self._prepared[state].facts or state.facts
                elif not state.results:
                    remove_tree(state.cache)  # its next child is a first child again

    def _measure(self) -> dict[MemberState, ChildResult]:
        children, order = self._children, self._children.shuffled(self._states)
        self._prepared = children.adopt(order)
        ahead_s = max((runner.spent_s for runner in children.runners.values()), default=0.0)
        started = children.host.now() - ahead_s
        if not self._prepared:
            self._prepared = build_together(children, order, self._request_for)
        for state in order:
            if state not in self._prepared and (self._recording or not state.fault):
                self._prepare(state)
        self._preparing_s = {state: runner.spent_s for state, runner in children.runners.items()}
        if not children.runners:
            return {}
        with children.on_claimed_cpus() as exclusive:
            calls_s = [s for state in list(children.runners) if (s := self._warm_up(state))]
            timed = self._take_rounds(list(children.runners), calls_s, started)
            singles = self._take_single_calls(list(timed), max(calls_s, default=0.0))
            steady = self._time_under_steady({state: timed[state] for state in singles})
        results, stopping = {}, self._stopping
        weighs = isinstance(stopping, Comparing) and not stopping.quick
        request = Finish(weigh=weighs and stopping.cares_about(MEMORY_GATE.name))
        for state in [state for state in singles if state in children.runners]:
            if not exclusive:
                warning = "another benchcell run was using the same CPUs or device"
                state.warnings[WarningCode.OVERSUBSCRIBED] = warning
            if report := children.finish(state, request):
                results[state] = replace(
                    timed[state],
                    report=report,
                    single_calls=singles[state],
                    steady=steady.get(state),
                )
                if _is_first(state, self._recording) and state.member.cell.check:
                    self._try_new_values(state)
                if state.member.cell.workload.test and not state.new_values_fault:
                    self._end_test(state, results)
        return results

    def _end_test(self, state: MemberState, results: dict[MemberState, ChildResult]) -> None:
        """Has a test check its result. If it fails, its times are dropped."""
        result = results.pop(state)
        if ended := self._children.ask(state, EndTest(), TestEnded):
            evidence = {**result.report.evidence, "pytest": ended.details}
            results[state] = replace(result, report=replace(result.report, evidence=evidence))

    def _request_for(self, state: MemberState) -> Prepare:
        return request_for(state, self._stopping, self._recording)

    def _prepare(self, state: MemberState) -> None:
        if prepared := self._children.start(state, self._request_for(state)):
            self._prepared[state] = prepared
            if len(self._states) > 1 and not prepared.shareable:
                raise DoesNotFit(failed=None)

    def _warm_up(self, state: MemberState) -> float:
        """Returns the time of a call, or 0 if the child failed."""
        calls = (_LATER_WARMUP_CALLS if state.results else _FIRST_WARMUP_CALLS) + state.slow_calls
        if state.results and is_uneven(state):
            # Otherwise every child would meet the slow calls at the same points of its turns.
            calls += self._children.chance.randrange(_LONGEST_PERIOD)
        reply = self._children.warm_up(state, calls)
        if reply and not state.results:
            state.slow_calls = reply.slow_calls
        return reply.call_s if reply else 0.0

    def _take_rounds(
        self,
        states: Sequence[MemberState],
        calls_s: Sequence[float],
        started: float,
        is_steady: bool = False,
    ) -> dict[MemberState, ChildResult]:
        """Returns the turns of the children that survive. Getting them ready began at `started`."""
        children, pace = self._children, Pace(self._states, self._stopping, calls_s)
        plan = pace.round_plan(self._baseline, children.host.now() - started)
        if counted := self._counted_turns(states):
            plan = turns.RoundPlan(counted, retakes=0)
        elif self._recording or (is_steady and pace.fusers_differ):
            plan = turns.RoundPlan(pace.fewest_rounds)
        taken = turns.take_rounds(
            states,
            functools.partial(self._take_turn, request=pace.turn),
            plan,
            children.chance,
            children.host.now,
        )
        return {
            state: ChildResult(
                children.runners[state].pid,
                children.cpus[state],
                tuple(own_turns),
                settled,
                preparing_s=self._preparing_s[state],
                is_long=pace.is_long,
                alive=len(children.runners),
            )
            for state, (own_turns, settled) in taken.items()
        }

    def _counted_turns(self, states: Sequence[MemberState]) -> int | None:
        return min(filter(None, (self._prepared[state].turns for state in states)), default=None)

    def _time_under_steady(
        self, timed: dict[MemberState, ChildResult]
    ) -> dict[MemberState, ChildResult]:
        """Times the same children again under the steady allocator, if that may change a ratio."""
        children, started = self._children, self._children.host.now()
        tunable = [state for state in timed if allocator.is_tunable(state, children.host)]
        faulting = [state for state in tunable if allocator.may_gain(state, timed[state])]
        if not faulting or self._recording or self._counted_turns(list(timed)):
            return {}
        everyone = self._baseline in faulting
        states = [s for s in timed if everyone or s in faulting or s is self._baseline]
        replies = {s: children.warm_up(s, _LATER_WARMUP_CALLS, s in tunable) for s in states}
        calls_s = {state: reply.call_s for state, reply in replies.items() if reply}
        return self._take_rounds(list(calls_s), list(calls_s.values()), started, is_steady=True)

    def _try_new_values(self, state: MemberState) -> None:
        """Has a first child call its model on other input values.

        A fault here does not yet fail the member, because eager may reject the values too.
        """
        state.new_values_fault, runner = None, self._children.runners[state]
        with self._children.running(state):
            try:
                state.new_values = runner.ask(TryNewValues(), NewValuesTried)
            except Fault as fault:
                state.new_values_fault = fault

    def _take_turn(self, state: MemberState, request: TakeTurn) -> Turn | None:
        """Returns None if the child failed."""
        now = self._children.host.now
        with self._children.running(state):
            asked_at = now()
            turn = self._children.runners[state].ask(request, Turn)
            if problem := self._clocks[state].problem_with(turn, asked_at, now()):
                raise Fault(Status.ERROR, problem, Phase.MEASURE)
            return turn
        return None

    def _take_single_calls(
        self, states: Sequence[MemberState], slowest_call_s: float
    ) -> dict[MemberState, SingleCallsTimed]:
        """Returns the times for percentiles, if any are wanted, of the children that survive."""

        def take_turn(state: MemberState, count: int) -> SingleCallsTimed | None:
            return self._children.ask(state, TimeSingleCalls(count), SingleCallsTimed)

        calls = 0
        if states and not (self._recording or self._counted_turns(states)):
            calls = single_calls.calls_wanted(states, self._stopping, slowest_call_s)
        return single_calls.take_single_calls(
            states, take_turn, calls, slowest_call_s, self._children.chance
        )


def _is_first(state: MemberState, again: Recording | None) -> bool:
    return not state.results or again is not None


def request_for(state: MemberState, stopping: Stopping, again: Recording | None = None) -> Prepare:
    """Returns the job of a member's next child, and empties the folder in which it will record."""
    first, recording = _is_first(state, again), None
    cell, is_compared = state.member.cell, isinstance(stopping, Comparing)
    if first and cell.check and (is_compared or not cell.runs_as_in_pytest):
        needs_score = cell.max_score_drop is not None
        recording = again or Recording(str(state.recordings), needs_score=needs_score)
        remove_tree(state.recordings)
        state.recordings.mkdir()
    return Prepare(first, recording)


def _may_be_caused_by_siblings(state: MemberState, fault: Fault) -> bool:
    """Whether the other children may hold what this one needed: memory, a port or a lock."""
    if fault.needs.keys() - {"counted"}:
        return False
    if state.member.cell.workload.test and fault.status is Status.ERROR:
        return True  # tests expect to run alone, so a fixture may use a file with a fixed name
    if fault.status is Status.OOM:
        return not isinstance(fault, OverOwnLimit)
    # The others have built the same model, so a failure to build it is not the model's own.
    in_build = fault.phase is Phase.BUILD and fault.status in (Status.ERROR, Status.TIMEOUT)
    return (in_build and fault.reason_code is None) or fault.reason_code is ReasonCode.IN_USE
