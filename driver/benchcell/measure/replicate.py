"""Runs one replicate: a new child for each member, started one by one and timed in turns."""

from __future__ import annotations

import contextlib
import functools
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchcell_child.contract.messages import (
    Finish,
    Prepare,
    Prepared,
    Recording,
    TakeTurn,
    TimeSingleCalls,
    TryNewValues,
    Turn,
    WarmUp,
)
from benchcell_child.contract.outcomes import Phase, ReasonCode, Status

from ..cells import Stopping
from ..processes.faults import Fault, KeeperLost
from ..processes.scratch import remove_tree
from ..results.warning_codes import WarningCode
from . import single_calls, turns
from .clock_check import ClockCheck
from .member_state import ChildResult, MemberState
from .memory_budget import MemoryBudget, OverOwnLimit
from .pace import Pace
from .parents import Parents
from .runner import Host, Progress, Runner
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


class ForkFailed(Exception):
    """A fork failed. That may be because it was a fork, so a fresh child must try again."""

    def __init__(self, state: MemberState, fault: Fault) -> None:
        super().__init__()
        self.state, self.fault = state, fault


@dataclass(frozen=True)
class Context:
    """What all the replicates of a group share."""

    host: Host
    progress: Progress
    stopping: Stopping
    baseline: MemberState
    parents: Parents


class Replicate:
    """One new child for each of some members, from its start to its final report."""

    def __init__(
        self, context: Context, states: Sequence[MemberState], recording: Recording | None = None
    ) -> None:
        """With `recording`, the children act as first children again, and record as it says."""
        self._context, self._host, self._parents = context, context.host, context.parents
        self._states, self._recording = states, recording
        self._clocks: dict[MemberState, ClockCheck] = defaultdict(ClockCheck)
        self._runners: dict[MemberState, Runner] = {}
        self._forked: set[MemberState] = set()
        self._prepared: dict[MemberState, Prepared] = {}
        self._preparing_s: dict[MemberState, float] = {}  # of the fresh children
        self._budget = MemoryBudget(self._host.free_memory())
        self._shuffler = random.Random()
        # One seed for all, so that children that run the same code tend to get the same layout.
        # First children give the memory figure, which must not be left to chance.
        is_first = any(map(self._is_first, states))
        self._heap_seed = 0 if is_first else self._shuffler.getrandbits(32)

    def run(self) -> dict[MemberState, ChildResult]:
        """Returns the results of the members that finished, and sets the fault of the others."""
        results: dict[MemberState, ChildResult] = {}
        try:
            results = self._run()
            self._keep_parents(results)
            return results
        finally:
            self._host.end_runners(list(self._runners.values()))
            for state in self._states:
                if state in results:
                    state.facts = self._prepared[state].facts or state.facts
                elif not state.results:
                    remove_tree(state.cache)  # its next child is a first child again

    def _run(self) -> dict[MemberState, ChildResult]:
        started = self._host.now()
        for state in self._shuffler.sample(self._states, len(self._states)):
            with self._running(state):
                self._prepare(state)
        if not self._runners:
            return {}
        threads = {state: state.member.cell.workload.threads for state in self._states}
        with self._host.claim_cpus(max(threads.values())) as (claimed, exclusive):
            cpus = {state: claimed[:count] for state, count in threads.items()}
            calls_s = [s for one in list(self._runners) if (s := self._warm_up(one, cpus[one]))]
            pace = Pace(self._states, self._context.stopping, calls_s)
            taken = turns.take_rounds(
                list(self._runners),
                functools.partial(self._take_turn, request=pace.turn),
                self._round_plan(pace, self._host.now() - started),
                self._shuffler,
                self._host.now,
            )
            singles = self._take_single_calls(list(taken), max(calls_s, default=0.0))
        results = {}
        for state, single_calls_s in singles.items():
            own_turns, settled = taken[state]
            if not exclusive:
                warning = "another benchcell run was using the same CPUs or device"
                state.warnings[WarningCode.OVERSUBSCRIBED] = warning
            with self._running(state):
                runner = self._runners[state]
                report = runner.finish(Finish())
                results[state] = ChildResult(
                    runner.pid,
                    tuple(cpus[state]),
                    tuple(own_turns),
                    settled,
                    report,
                    forked=state in self._forked,
                    preparing_s=self._preparing_s.get(state, 0.0),
                    is_long=pace.is_long,
                    single_calls_s=tuple(single_calls_s),
                    alive=len(self._runners),
                )
                state.sources_seen.update(report.sources.items())
                if self._is_first(state) and state.member.cell.check:
                    self._try_new_values(state)
        return results

    def _round_plan(self, pace: Pace, spent_s: float) -> turns.RoundPlan[MemberState]:
        if self._recording:  # its times are thrown away
            return turns.RoundPlan(pace.fewest_rounds)
        saved_s = sum(s for state, s in self._preparing_s.items() if self._parents.may_fork(state))
        return pace.round_plan(self._context.baseline, spent_s, saved_s)

    def _keep_parents(self, results: Mapping[MemberState, ChildResult]) -> None:
        """Leaves the fresh children waiting that later replicates can be forked from."""
        for state, result in results.items():
            is_candidate = not result.forked and not self._is_first(state)
            if is_candidate and self._parents.keep(state, self._runners[state], result.settled):
                del self._runners[state]

    def _is_first(self, state: MemberState) -> bool:
        return not state.results or self._recording is not None

    def _try_new_values(self, state: MemberState) -> None:
        """Has a first child call its model on other input values.

        A fault here does not yet fail the member, because eager may reject the values too.
        """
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
            if state in self._forked:
                raise ForkFailed(state, fault) from None
            has_siblings = self._parents or any(other is not state for other in self._runners)
            if has_siblings and _may_be_caused_by_siblings(fault):
                raise DoesNotFit(failed=state) from None
            state.fault = fault
            if state in self._runners:
                self._runners.pop(state).end()

    def _prepare(self, state: MemberState) -> None:
        if parent := self._parents.parent_of(state):
            self._forked.add(state)
            self._runners[state] = parent.fork(self._budget)
            self._prepared[state] = self._runners[state].resume()
            return
        runner = self._runners[state] = self._host.start_runner(
            state.member, state.cache, state.log, self._budget, self._context.progress
        )
        first, recording = self._is_first(state), None
        if first and state.member.cell.check:
            recording = self._recording or Recording(str(state.recordings))
            remove_tree(state.recordings)
            state.recordings.mkdir()
        self._prepared[state] = runner.prepare(Prepare(first, recording, state.facts.dynamic_dims))
        self._preparing_s[state] = runner.spent_s
        if len(self._states) > 1 and not self._prepared[state].shareable:
            raise DoesNotFit(failed=None)

    def _warm_up(self, state: MemberState, cpus: list[int]) -> float:
        """Returns the time of a call, or 0 if the child failed."""
        calls = _LATER_WARMUP_CALLS if state.results else _FIRST_WARMUP_CALLS
        if state not in self._forked:  # a fork's parent has made the slow calls
            calls += state.slow_calls
        if state.results and is_uneven(state):
            # Otherwise every child would meet the slow calls at the same points of its turns.
            calls += self._shuffler.randrange(_LONGEST_PERIOD)
        with self._running(state):
            reply = self._runners[state].warm_up(WarmUp(tuple(cpus), calls, self._heap_seed))
            if not state.results:
                state.slow_calls = reply.slow_calls
            return reply.call_s
        return 0.0

    def _take_turn(self, state: MemberState, request: TakeTurn) -> Turn | None:
        """Returns None if the child failed."""
        with self._running(state):
            asked_at = self._host.now()
            turn = self._runners[state].take_turn(request)
            if problem := self._clocks[state].problem_with(turn, asked_at, self._host.now()):
                raise Fault(Status.ERROR, problem, Phase.MEASURE)
            return turn
        return None

    def _take_single_calls(
        self, states: Sequence[MemberState], slowest_call_s: float
    ) -> dict[MemberState, list[float]]:
        """Returns the times for percentiles, if any are wanted, of the children that survive."""

        def take_turn(state: MemberState, count: int) -> Sequence[float] | None:
            with self._running(state):
                return self._runners[state].time_single_calls(TimeSingleCalls(count)).seconds
            return None

        calls = 0
        if states and not self._recording:
            calls = single_calls.calls_wanted(states, self._context.stopping, slowest_call_s)
        return single_calls.take_single_calls(
            states, take_turn, calls, slowest_call_s, self._shuffler
        )


def _may_be_caused_by_siblings(fault: Fault) -> bool:
    """Whether the other children may hold what this one needed: memory, a port or a lock."""
    if fault.status is Status.OOM:
        return not isinstance(fault, OverOwnLimit)
    # The others have built the same model, so a failure to build it is not the model's own.
    in_build = fault.phase is Phase.BUILD and fault.status in (Status.ERROR, Status.TIMEOUT)
    return (in_build and fault.reason_code is None) or fault.reason_code is ReasonCode.IN_USE
