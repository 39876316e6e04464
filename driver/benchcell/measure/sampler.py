"""Owns the life of the children that are sampled: their start, their faults and their budget.

A `Probe` says what is asked of them: times, memory, compile time or a profile. Every child builds
its model itself, so whatever chance decides while a model is built differs between the samples.
"""

from __future__ import annotations

import contextlib
import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from benchcell_child.contract.codec import Message
from benchcell_child.contract.messages import Finish, Finished, Prepare, Prepared, WarmedUp, WarmUp
from benchcell_child.contract.outcomes import Status

from ..processes.faults import Fault, KeeperLost
from .member_state import MemberState
from .memory_budget import MemoryBudget
from .runner import Host, Progress, Reply, Runner

Sample = TypeVar("Sample", covariant=True)
Subject = TypeVar("Subject", bound=Hashable)


class Probe(Protocol[Sample]):
    """What one replicate asks of its children."""

    def measure(self, children: Children) -> Sample:
        """Starts the children, together or one by one, and returns what they measured."""

    def on_fault(self, children: Children, state: MemberState, fault: Fault) -> None:
        """Raises to give the replicate up. If it returns, only that member's child is ended."""


@dataclass(frozen=True)
class Sampler:
    """Takes replicates on a host."""

    host: Host
    progress: Progress

    def replicate(self, probe: Probe[Sample]) -> Sample:
        """Runs one replicate. No child outlives it."""
        children = Children(self, probe)
        try:
            return probe.measure(children)
        finally:
            children.end()

    def spend_budgets(
        self,
        subjects: Sequence[Subject],
        budget_s: float,
        needs_more: Callable[[Subject], bool],
        take: Callable[[list[Subject]], object],
        cost_s: float = 0.0,
    ) -> None:
        """Takes replicates for the subjects that need more, while each one's budget lasts.

        A replicate's cost is shared among those that needed it. `cost_s` estimates the first one's.
        """
        left_s = dict.fromkeys(subjects, budget_s)
        while needy := [one for one in subjects if left_s[one] > cost_s and needs_more(one)]:
            started = self.host.now()
            take(needy)
            cost_s = (self.host.now() - started) / len(needy)
            for one in needy:
                left_s[one] -= cost_s


class Children:
    """The children of one replicate. Once they are built, only one runs at any moment."""

    def __init__(self, sampler: Sampler, probe: Probe[object]) -> None:
        self.host, self._progress, self._probe = sampler.host, sampler.progress, probe
        self.runners: dict[MemberState, Runner] = {}
        self.cpus: dict[MemberState, tuple[int, ...]] = {}
        self.chance = random.Random()
        self.budget = MemoryBudget(self.host.free_memory())
        # One seed for all, so that children that run the same code tend to get the same layout.
        self._heap_seed = self.chance.getrandbits(32)

    def shuffled(self, states: Sequence[MemberState]) -> list[MemberState]:
        return self.chance.sample(states, len(states))

    @contextlib.contextmanager
    def running(self, state: MemberState) -> Iterator[None]:
        """Lets one child run, and freezes it afterwards. The probe decides what a fault means."""
        try:
            yield
            self.runners[state].freeze()
        except KeeperLost:
            if runner := self.runners.get(state):
                reason = "the child's parent, benchcell's keeper, was killed while it ran"
                self._probe.on_fault(self, state, Fault(Status.CRASHED, reason, runner.phase))
            raise
        except Fault as fault:
            self.fail(state, fault)

    def fail(self, state: MemberState, fault: Fault) -> None:
        """Tells the probe of a fault, and ends the member's child."""
        self._probe.on_fault(self, state, fault)
        if state in self.runners:
            self.runners.pop(state).end()

    def show(self, state: MemberState) -> None:
        """Makes this member's child the one whose work the progress shows."""
        self._progress(state.member.cell.id, self.runners[state].phase)

    def start(
        self, state: MemberState, request: Prepare, cache: Path | None = None
    ) -> Prepared | None:
        """Has a new child build and compile a member's model. Returns None if it failed."""
        with self.running(state):
            prepared = self.new_runner(state, request, cache).first_reply(Prepared)
        return prepared if state in self.runners else None

    def adopt(self, states: Sequence[MemberState]) -> dict[MemberState, Prepared]:
        """Takes over the children that were built ahead, and returns what they reported."""
        ready = {}
        for state in states:
            if state.head_start:
                (self.runners[state], ready[state]), state.head_start = state.head_start, None
        return ready

    def new_runner(self, state: MemberState, request: Prepare, cache: Path | None = None) -> Runner:
        """Starts a child on its job, and does not wait for it."""
        job = replace(request, dynamic_dims=state.facts.dynamic_dims, heap_seed=self._heap_seed)
        self.runners[state] = self.host.start_runner(
            state.member, job, cache or state.cache, state.log, self.budget, self._progress
        )
        return self.runners[state]

    @contextlib.contextmanager
    def on_claimed_cpus(self) -> Iterator[bool]:
        """Reserves a CPU for each thread. Gives whether no other run shares them."""
        threads = {state: state.member.cell.workload.threads for state in self.runners}
        with self.host.claim_cpus(max(threads.values())) as (claimed, exclusive):
            self.cpus = {state: tuple(claimed[:count]) for state, count in threads.items()}
            yield exclusive

    def ask(self, state: MemberState, request: Message, reply: type[Reply]) -> Reply | None:
        """Lets one child answer a request. Returns None if it failed."""
        with self.running(state):
            answer = self.runners[state].ask(request, reply)
        return answer if state in self.runners else None

    def warm_up(self, state: MemberState, calls: int, steady: bool = False) -> WarmedUp | None:
        """Pins a child, and has it make untimed calls. Returns None if it failed."""
        return self.ask(state, WarmUp(self.cpus[state], calls, steady), WarmedUp)

    def finish(self, state: MemberState, request: Finish) -> Finished | None:
        """Returns a child's final report, or None if it failed."""
        if report := self.ask(state, request, Finished):
            state.sources_seen.update(report.sources.items())
        return report

    def end(self) -> None:
        runners, self.runners = list(self.runners.values()), {}
        self.host.end_runners(runners)
