"""One fresh child for each of some members: prepared one at a time, then timed in turns."""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Callable, Iterator, Sequence

from benchcell_child.contract.channel import Message

from ..processes.keeper_link import KeeperLost
from ..processes.launcher import Launcher
from ..processes.process import Fault
from ..processes.scratch import remove_tree
from . import turns
from .child import Child, MemoryBudget, OverLimit
from .member_state import MemberState, Timing, Turn

Progress = Callable[[MemberState, str], None]

_FIRST_WARMUP_CALLS = 32  # the first child looks for a slow start, and the later ones wait it out
_LATER_WARMUP_CALLS = 3


class DoesNotFit(Exception):
    """These children cannot be alive together. `suspect` ran out of memory, if any did."""

    def __init__(self, suspect: MemberState | None) -> None:
        super().__init__()
        self.suspect = suspect


class Replicate:
    def __init__(
        self, launcher: Launcher, states: Sequence[MemberState], progress: Progress
    ) -> None:
        self._launcher, self._tallies, self._progress = launcher, states, progress
        self._children: dict[MemberState, Child] = {}
        self._facts: dict[MemberState, Message] = {}
        self._room = MemoryBudget()
        self._shuffler = random.Random()

    def run(self) -> dict[MemberState, Timing]:
        """The timings of the members that lasted. Each of the others has its fault set."""
        timings: dict[MemberState, Timing] = {}
        try:
            timings = self._run()
            return timings
        finally:
            Child.end(list(self._children.values()))
            for state in self._tallies:
                if state in timings:
                    state.facts = state.facts or self._facts[state]
                elif not state.timings:
                    remove_tree(state.cache)  # its next child must start cold again

    def _run(self) -> dict[MemberState, Timing]:
        preparing_s = 0.0
        for state in self._shuffler.sample(self._tallies, len(self._tallies)):
            with self._attending(state):
                self._prepare(state)
                preparing_s += self._children[state].process.spent_s / len(self._tallies)
        if not self._children:
            return {}
        workload = self._tallies[0].member.cell.workload
        with self._launcher.cpus.claim(workload.threads, workload.device) as (cpus, own):
            call_times = [self._warm_up(state, cpus) for state in list(self._children)]
            rounds = turns.rounds_for(max(call_times), preparing_s)
            taken = turns.take_rounds(list(self._children), self._turn, rounds, self._shuffler)
        timings = {}
        for state, (own_turns, settled) in taken.items():
            if not own:
                state.warnings["oversubscribed"] = "another benchcell run was using the same CPUs"
            with self._attending(state):
                process = self._children[state].process
                report = process.ask(self._finish_order(state), "finished")
                timings[state] = Timing(process.pid, tuple(own_turns), settled, report, tuple(cpus))
        return timings

    @contextlib.contextmanager
    def _attending(self, state: MemberState) -> Iterator[None]:
        """Lets one child run, and freezes it afterwards. A fault ends only that child."""
        try:
            yield
            self._children[state].process.freeze()
        except KeeperLost:
            if child := self._children.get(state):
                reason = "the child's parent, benchcell's keeper, was killed while it ran"
                state.fault = Fault("crashed", reason, child.process.phase)
            raise
        except Fault as fault:
            others = self._children.keys() - {state}
            if others and not isinstance(fault, OverLimit) and fault.status == "oom":
                raise DoesNotFit(state) from None
            state.fault = fault
            Child.end([self._children.pop(state)] if state in self._children else [])

    def _prepare(self, state: MemberState) -> None:
        child = self._children[state] = Child(
            self._launcher,
            state.member,
            state.log,
            self._room,
            lambda phase: self._progress(state, phase),
        )
        first = not state.timings
        outputs = str(state.early_outputs) if first and state.member.cell.check else None
        job = {"type": "member", "first": first, "outputs": outputs, "dynamic_dims": state.dims}
        self._facts[state] = child.begin(job, "prepared", state.cache)
        if len(self._tallies) > 1 and not self._facts[state]["shareable"]:
            raise DoesNotFit(None)

    def _warm_up(self, state: MemberState, cpus: list[int]) -> float:
        calls = state.slow_calls + _LATER_WARMUP_CALLS if state.timings else _FIRST_WARMUP_CALLS
        with self._attending(state):
            process = self._children[state].process
            process.enter("warmup")
            reply = process.ask({"type": "warmup", "cpus": cpus, "calls": calls}, "warm")
            if not state.timings:
                state.slow_calls = reply["slow_calls"]
            return float(reply["call_s"])
        return 0.0

    def _turn(self, state: MemberState) -> Turn | None:
        with self._attending(state):
            process = self._children[state].process
            process.enter("measure")
            reply = process.ask({"type": "turn", "seconds": turns.TURN_S}, "turn")
            if not 0 < reply["time_s"] < math.inf:
                raise Fault("error", f"the clock read {reply['time_s']} s for a call", "measure")
            return Turn(
                reply["time_s"],
                reply["calls_per_sample"],
                reply["page_faults_per_call"],
                reply["compiled"],
            )
        return None

    @staticmethod
    def _finish_order(state: MemberState) -> Message:
        cell = state.member.cell
        again = cell.check and not cell.fuser.is_plain_eager and cell.workload.mode != "train"
        outputs = str(state.late_outputs) if again and not state.timings else None
        return {"type": "finish", "outputs": outputs}
