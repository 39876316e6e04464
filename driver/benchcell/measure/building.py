"""Builds and compiles the children of a replicate at the same time, each on an idle core."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from benchcell_child.contract.catalogue import USER_FUSER, fuser_entry
from benchcell_child.contract.messages import Prepare, Prepared
from benchcell_child.contract.outcomes import Phase, Status

from ..cells import Member
from ..processes.faults import Fault, KeeperLost
from ..processes.scratch import remove_tree
from .member_state import MemberState
from .memory_budget import OverOwnLimit
from .sampler import Children

_LOOK_S = 0.004  # at one child, before looking at the next


def build_together(
    children: Children, states: Sequence[MemberState], request_for: Callable[[MemberState], Prepare]
) -> dict[MemberState, Prepared]:
    """Returns the members that are ready. Those that are still healthy must be built alone."""
    waiting = [s for s in states if not s.builds_alone and may_overlap(s.member, not s.results)]
    waiting.sort(key=_expected_cost, reverse=True)
    if len(waiting) < 2:
        return {}
    threads = max(state.member.cell.workload.threads for state in waiting)
    if (at_once := children.host.idle_cores() // threads) < 2:
        return {}
    try:
        return _Builds(children, waiting, request_for, at_once).run()
    except KeeperLost:
        for state in states:  # which shows whose child has killed it
            state.builds_alone = True
        raise


class _Builds:
    """The children that are being built, and those that wait for a core."""

    def __init__(
        self,
        children: Children,
        waiting: list[MemberState],
        request_for: Callable[[MemberState], Prepare],
        at_once: int,
    ) -> None:
        self._children, self._waiting = children, waiting
        self._request_for, self._at_once = request_for, at_once
        self._running: list[MemberState] = []
        self._ready: dict[MemberState, Prepared] = {}

    def run(self) -> dict[MemberState, Prepared]:
        while self._waiting or self._running:
            while self._waiting and self._has_room():
                self._start(self._waiting.pop(0))
            if not self._waiting and self._has_room():
                self._use_idle_core()
            for state in list(self._running):
                self._look_at(state)
        return self._ready

    def _has_room(self) -> bool:
        """A factory's first call may download or write files, so no other starts beside it."""
        runners = self._children.runners
        in_first_call = any(
            not state.results and runners[state].phase in (Phase.START, Phase.BUILD)
            for state in self._running
        )
        return len(self._running) < self._at_once and not in_first_call

    def _use_idle_core(self) -> None:
        """While a first child compiles, gets a template ready for the later children."""
        if any(not state.results for state in self._running):
            any(runner.preload_for_later() for runner in self._children.runners.values())

    def _start(self, state: MemberState) -> None:
        try:
            self._children.new_runner(state, self._request_for(state))
            self._running.append(state)
        except Fault as fault:
            self._children.fail(state, fault)

    def _look_at(self, state: MemberState) -> None:
        runner = self._children.runners[state]
        try:
            if (prepared := runner.first_reply_within(_LOOK_S, Prepared)) is None:
                return
            runner.freeze()
            self._ready[state] = prepared
        except Fault as fault:
            if _may_work_alone(state, fault):
                state.builds_alone = True
                self._children.runners.pop(state).end()
                if not state.results:
                    remove_tree(state.cache)
            else:
                self._children.fail(state, fault)
        self._running.remove(state)
        if self._running:
            self._children.show(self._running[0])


def may_overlap(member: Member, is_first: bool = True) -> bool:
    """Whether a member's child may be built while others are.

    A test or a user's fuser may write a file with a fixed name, and autotuning times kernels.
    """
    cell, fuser = member.cell, member.cell.fuser
    if cell.workload.test or cell.workload.device != "cpu":
        return False
    if fuser_entry(fuser.use) is USER_FUSER or (fuser.exports and is_first):
        return False
    settings = (fuser.compile_mode, fuser.options, member.side.env)
    return not is_first or "autotune" not in repr(settings).lower()


def _expected_cost(state: MemberState) -> float:
    if state.results:
        return state.results[-1].preparing_s
    entry = fuser_entry(state.member.cell.fuser.use)
    return len(entry.needs) + bool(entry.priming) if entry else 0


def _may_work_alone(state: MemberState, fault: Fault) -> bool:
    if fault.status is Status.OOM:
        return not isinstance(fault, OverOwnLimit)
    return bool(state.results)  # it has worked before, and their factories may share a file
