"""Keeps a prepared child of each member waiting, so that its later replicates are forks of it.

A fork takes milliseconds, where a fresh child would build and compile the model again. The parent
is the member's second child. The first has run on other input values, and has to leave the memory
to the output check.
"""

from __future__ import annotations

from ..machine.launch_context import Launch
from ..processes.faults import Fault
from .member_state import MemberState
from .memory_budget import MemoryBudget
from .runner import Host, Runner


class Parents:
    """The waiting parents of one group."""

    def __init__(self, host: Host, wanted: bool) -> None:
        """Without `wanted`, every child is a fresh one."""
        self._host, self._wanted = host, wanted
        self._runners: dict[MemberState, Runner] = {}
        self._bytes_to_copy: dict[MemberState, int] = {}
        self._refused: set[MemberState] = set()

    def __bool__(self) -> bool:
        return bool(self._runners)

    def parent_of(self, state: MemberState) -> Runner | None:
        return self._runners.get(state)

    def may_fork(self, state: MemberState) -> bool:
        """Whether the member's later replicates can be forks, as far as is known."""
        member = state.member
        return (
            self._wanted
            and state not in self._refused
            and member.cell.workload.device == "cpu"
            and self._host.launch_method(member.side) == Launch.FORK
            and not state.differs_between_processes
        )

    def keep(self, state: MemberState, runner: Runner, settled: bool) -> bool:
        """Keeps a fresh child that has finished, if it can be forked. Returns whether it was."""
        if not self.may_fork(state):
            return False
        if not settled:  # a fork would start from wherever its parent's time had drifted to
            return False
        try:
            ready = runner.get_ready_to_fork()
        except Fault as fault:
            self.refuse(state, fault.reason)
            return False
        needed = ready.bytes_to_copy + sum(self._bytes_to_copy.values())
        if ready.problem:
            self.refuse(state, ready.problem)
        elif needed > MemoryBudget(self._host.free_memory()).limit:
            self.refuse(state, "there is not enough memory for a fork beside its parent")
        else:
            runner.freeze()
            self._runners[state], self._bytes_to_copy[state] = runner, ready.bytes_to_copy
        return state in self._runners

    def refuse(self, state: MemberState, reason: str) -> None:
        """Makes all of the member's later children fresh ones."""
        state.log.note(f"its replicates are fresh children, not forks: {reason}")
        self._refused.add(state)
        self.end(state)

    def refuse_all(self, reason: str) -> None:
        for state in list(self._runners):
            self.refuse(state, reason)
        self._wanted = False

    def end(self, state: MemberState) -> None:
        self._bytes_to_copy.pop(state, None)
        if runner := self._runners.pop(state, None):
            runner.end()

    def end_all(self) -> None:
        self._host.end_runners(list(self._runners.values()))
        self._runners, self._bytes_to_copy = {}, {}
