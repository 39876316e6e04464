"""Runs a replicate of a group in as few batches of children as can be alive together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto

from benchcell_child.contract.messages import Recording

from ..cells import Stopping
from ..errors import MachineError
from ..processes.faults import KeeperLost
from ..processes.scratch import remove_tree
from ..results.records import WarningCode
from .member_state import ChildResult, MemberState, Pairing
from .sampler import Sampler
from .timing import DoesNotFit, TimeProbe

_KEEPER_RESTARTS = 20


class _Concurrency(Enum):
    """How many of a group's children are alive at once."""

    ALL = auto()
    BASELINE_PLUS_ONE = auto()
    ONE = auto()


class Batches:
    """Remembers, for one group, how many of its children fit at once."""

    def __init__(self, sampler: Sampler, states: Sequence[MemberState], stopping: Stopping) -> None:
        self._sampler, self._host, self._stopping = sampler, sampler.host, stopping
        self._baseline, self._attempts = states[0], _KEEPER_RESTARTS + len(states)
        self._concurrency = _Concurrency.ALL

    def retry_if_keeper_dies(self, work: Callable[[], object]) -> None:
        """Does the work, and starts it again with a new keeper if the keeper is killed."""
        for _ in range(self._attempts):
            try:
                work()
                return
            except KeeperLost:
                self._host.recover()
        raise MachineError("benchcell's keeper process keeps being killed")

    def replicate(self, states: Sequence[MemberState]) -> float:
        """Times one new child of each healthy member. Returns the seconds that this took."""
        started, waiting = self._host.now(), list(states)
        self.retry_if_keeper_dies(lambda: self._time_in_batches(waiting))
        return self._host.now() - started

    def record_again(self, state: MemberState, recording: Recording) -> None:
        """Runs one more child of a member, alone, to make a recording. Its times are dropped."""
        self.retry_if_keeper_dies(lambda: self._time([state], recording))

    def _time(
        self, states: Sequence[MemberState], recording: Recording | None = None
    ) -> dict[MemberState, ChildResult]:
        return self._sampler.replicate(TimeProbe(states, self._baseline, self._stopping, recording))

    def _time_in_batches(self, waiting: list[MemberState]) -> None:
        """Times the waiting members in as few batches as fit, and removes each from the list."""
        baseline_result = None
        while healthy := [state for state in waiting if state.healthy]:
            batch = self._next_batch(healthy)
            try:
                results = self._time(batch)
            except DoesNotFit as problem:
                self._reduce_concurrency(problem.failed, len(batch))
                continue
            waiting[:] = [state for state in waiting if state not in batch]
            baseline_result = results.get(self._baseline, baseline_result)
            for state, result in results.items():
                state.results.append(result)
                if state is not self._baseline and baseline_result is not None:
                    _add_ratios(state, result, baseline_result, self._baseline in results)

    def _next_batch(self, waiting: list[MemberState]) -> list[MemberState]:
        if self._concurrency is _Concurrency.ALL:
            return waiting
        if self._concurrency is _Concurrency.ONE or not self._baseline.healthy:
            return waiting[:1]
        others = [state for state in waiting if state is not self._baseline]
        return [self._baseline, *others[:1]]

    def _reduce_concurrency(self, failed: MemberState | None, batch_size: int) -> None:
        if failed is not None:
            # A cell has failed only if it fails alone too. In that case the others may still
            # run together.
            self._time([failed])
            if not failed.results:
                remove_tree(failed.cache)
            if not failed.healthy:
                return
        pairs_may_fit = failed is not None and batch_size > 2
        self._concurrency = _Concurrency.BASELINE_PLUS_ONE if pairs_may_fit else _Concurrency.ONE


def _add_ratios(
    state: MemberState, result: ChildResult, baseline: ChildResult, took_turns: bool
) -> None:
    state.pairings.append(Pairing.of(baseline, result, took_turns))
    if not took_turns:
        state.warnings[WarningCode.NOT_INTERLEAVED] = (
            "it cannot run at the same time as its baseline, so they were timed one after the "
            "other, and the speed-up includes any drift of the machine"
        )
