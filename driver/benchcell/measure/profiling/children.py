"""Runs one replicate of a profile: a child of each side, whose lines are timed in turns."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Mapping, Sequence

from benchcell_child.contract.messages import (
    Finish,
    LinesTraced,
    Prepare,
    ProfileOperators,
    TraceLines,
    WarmUp,
)
from benchcell_child.contract.paths import is_installed
from benchcell_child.contract.profiles import Package

from ...causes.profiles import Gap, Profile, ProfilePair
from ..member_state import MemberState
from ..memory_budget import MemoryBudget
from ..parents import Parents
from ..runner import Host, Progress, Runner

_WARMUP_CALLS = 3
_TURN_S, _ROUNDS_S = 0.001, 0.3
_FEWEST_ROUNDS, _MOST_ROUNDS, _LONG_ROUND_S = 3, 24, 1.0
# A cost that only some calls pay needs many calls in a row, and more time.
_CALLS_FOR_THE_MEAN, _TURN_FOR_THE_MEAN_S, _ROUNDS_FOR_THE_MEAN_S = 24, 0.02, 1.0


class ProfiledChildren:
    """Starts the children of two members. Each method raises Fault if one of them fails."""

    def __init__(
        self, host: Host, progress: Progress, states: Sequence[MemberState], gap: Gap
    ) -> None:
        """`states` holds the faster member, and then the slower one."""
        self._host, self._progress, self._states, self._gap = host, progress, states, gap
        self._parents = Parents(host, wanted=True)
        self._shuffler = random.Random()
        self._packages: tuple[str, ...] | None = None

    def prepare_parents(self) -> None:
        """Leaves a child of each member waiting to be forked, where that is possible."""
        for state in filter(self._parents.may_fork, self._states):
            with contextlib.ExitStack() as stack:
                runner = self._start(state, MemoryBudget(self._host.free_memory()), stack)
                with self._host.claim_cpus(state.member.cell.workload.threads) as (cpus, _):
                    runner.warm_up(WarmUp(tuple(cpus), _WARMUP_CALLS + state.slow_calls))
                runner.finish(Finish())
                if self._parents.keep(state, runner, settled=True):
                    stack.pop_all()

    def end(self) -> None:
        self._parents.end_all()

    def replicate(self) -> ProfilePair:
        budget, heap_seed = MemoryBudget(self._host.free_memory()), self._shuffler.getrandbits(32)
        with contextlib.ExitStack() as stack:
            runners = {state: self._start(state, budget, stack) for state in self._shuffled()}
            if self._packages is None:
                self._packages = self._own_packages(runners)
            with self._host.claim_cpus(self._states[0].member.cell.workload.threads) as (cpus, _):
                for state, runner in runners.items():
                    calls = _WARMUP_CALLS + (
                        0 if self._parents.parent_of(state) else state.slow_calls
                    )
                    runner.warm_up(WarmUp(tuple(cpus), calls, heap_seed))
                    runner.freeze()
                turns = self._take_rounds(runners, self._packages)
                request = ProfileOperators(2 * _CALLS_FOR_THE_MEAN if self._gap.of_the_mean else 0)
                profiles = {}
                for state, runner in runners.items():
                    profiles[state] = Profile(
                        tuple(turns[state]), runner.profile_operators(request)
                    )
                    runner.freeze()
        return ProfilePair(*(profiles[state] for state in self._states))

    def _shuffled(self) -> list[MemberState]:
        return self._shuffler.sample(self._states, len(self._states))

    def _start(
        self, state: MemberState, budget: MemoryBudget, stack: contextlib.ExitStack
    ) -> Runner:
        """Returns a prepared child, which ends with `stack`."""
        if parent := self._parents.parent_of(state):
            runner = parent.fork(budget)
            stack.callback(runner.end)
            runner.resume()
        else:
            member = state.member
            runner = self._host.start_runner(member, state.cache, state.log, budget, self._progress)
            stack.callback(runner.end)
            runner.prepare(Prepare(False, None, state.facts.dynamic_dims, profiled=True))
        runner.freeze()
        return runner

    def _own_packages(self, runners: Mapping[MemberState, Runner]) -> tuple[str, ...]:
        """Returns the installed packages in which causes are located, as in the project's files."""
        listed, names = [], set[str]()
        for state, runner in runners.items():
            listed.append(runner.list_packages().packages)
            runner.freeze()
            names.update(state.member.side.libraries)
            if state.first_report and state.first_report.provenance:
                names.update(state.first_report.provenance.installed)
        return tuple(sorted(names | differing_packages(*listed)))

    def _take_rounds(
        self, runners: Mapping[MemberState, Runner], packages: tuple[str, ...]
    ) -> dict[MemberState, list[LinesTraced]]:
        turn_s, rounds_s = _TURN_S, _ROUNDS_S
        if self._gap.of_the_mean:
            turn_s = max(_TURN_FOR_THE_MEAN_S, _CALLS_FOR_THE_MEAN * self._gap.base_s)
            rounds_s = _ROUNDS_FOR_THE_MEAN_S
        turns: dict[MemberState, list[LinesTraced]] = {state: [] for state in runners}
        started = self._host.now()
        for done in range(1, _MOST_ROUNDS + 1):
            # Turns of one length could always miss a cost that recurs.
            request = TraceLines(turn_s * self._shuffler.uniform(0.75, 1.25), packages)
            for state in self._shuffled():
                turns[state].append(runners[state].trace_lines(request))
                runners[state].freeze()
            spent_s = self._host.now() - started
            if spent_s > rounds_s and (done >= _FEWEST_ROUNDS or spent_s / done > _LONG_ROUND_S):
                break
        return turns


def differing_packages(one: Mapping[str, Package], other: Mapping[str, Package]) -> set[str]:
    """Returns the installed packages of which two sides have imported different releases."""
    return {
        name
        for name in one.keys() & other.keys()
        if (is_installed(one[name].path) or is_installed(other[name].path))
        and one[name].path != other[name].path
        and not (one[name].version and one[name].version == other[name].version)
    }
