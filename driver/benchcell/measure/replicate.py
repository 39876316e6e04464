"""One fresh child for each of some members: prepared one at a time, then timed in turns."""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Callable, Iterator, Sequence

from benchcell_child.protocol import Message

from ..supervision.keeper_link import KeeperLost
from ..supervision.launcher import Launcher
from ..supervision.process import Fault
from ..supervision.scratch import remove_tree
from . import turns
from .child import Child, OverLimit, Room
from .tally import Tally, Timing, Turn

Progress = Callable[[Tally, str], None]

_FIRST_WARMUP_CALLS = 32  # the first child looks for a slow start, and the later ones wait it out
_LATER_WARMUP_CALLS = 3


class Crowded(Exception):
    """These children cannot be alive together. `suspect` ran out of memory, if any did."""

    def __init__(self, suspect: Tally | None) -> None:
        super().__init__()
        self.suspect = suspect


class Replicate:
    def __init__(self, launcher: Launcher, tallies: Sequence[Tally], progress: Progress) -> None:
        self._launcher, self._tallies, self._progress = launcher, tallies, progress
        self._children: dict[Tally, Child] = {}
        self._facts: dict[Tally, Message] = {}
        self._room = Room()
        self._shuffler = random.Random()

    def run(self) -> dict[Tally, Timing]:
        """The timings of the members that lasted. Each of the others has its fault set."""
        timings: dict[Tally, Timing] = {}
        try:
            timings = self._run()
            return timings
        finally:
            Child.end(list(self._children.values()))
            for tally in self._tallies:
                if tally in timings:
                    tally.facts = tally.facts or self._facts[tally]
                elif not tally.timings:
                    remove_tree(tally.cache)  # its next child must start cold again

    def _run(self) -> dict[Tally, Timing]:
        preparing_s = 0.0
        for tally in self._shuffler.sample(self._tallies, len(self._tallies)):
            with self._attending(tally):
                self._prepare(tally)
                preparing_s += self._children[tally].process.spent_s / len(self._tallies)
        if not self._children:
            return {}
        workload = self._tallies[0].member.cell.workload
        with self._launcher.cpus.claim(workload.threads, workload.device) as (cpus, own):
            call_times = [self._warm_up(tally, cpus) for tally in list(self._children)]
            rounds = turns.rounds_for(max(call_times), preparing_s)
            taken = turns.take_rounds(list(self._children), self._turn, rounds, self._shuffler)
        timings = {}
        for tally, (own_turns, settled) in taken.items():
            if not own:
                tally.warnings["oversubscribed"] = "another benchcell run was using the same CPUs"
            with self._attending(tally):
                process = self._children[tally].process
                report = process.ask(self._finish_order(tally), "finished")
                timings[tally] = Timing(process.pid, tuple(own_turns), settled, report, tuple(cpus))
        return timings

    @contextlib.contextmanager
    def _attending(self, tally: Tally) -> Iterator[None]:
        """Lets one child run, and freezes it afterwards. A fault ends only that child."""
        try:
            yield
            self._children[tally].process.freeze()
        except KeeperLost:
            if child := self._children.get(tally):
                reason = "the child's parent, benchcell's keeper, was killed while it ran"
                tally.fault = Fault("crashed", reason, child.process.phase)
            raise
        except Fault as fault:
            others = self._children.keys() - {tally}
            if others and not isinstance(fault, OverLimit) and fault.status == "oom":
                raise Crowded(tally) from None
            tally.fault = fault
            Child.end([self._children.pop(tally)] if tally in self._children else [])

    def _prepare(self, tally: Tally) -> None:
        child = self._children[tally] = Child(
            self._launcher,
            tally.member,
            tally.log,
            self._room,
            lambda phase: self._progress(tally, phase),
        )
        first = not tally.timings
        outputs = str(tally.early_outputs) if first and tally.member.cell.check else None
        job = {"type": "member", "first": first, "outputs": outputs, "dynamic_dims": tally.dims}
        self._facts[tally] = child.begin(job, "prepared", tally.cache)
        if len(self._tallies) > 1 and not self._facts[tally]["shareable"]:
            raise Crowded(None)

    def _warm_up(self, tally: Tally, cpus: list[int]) -> float:
        calls = tally.slow_calls + _LATER_WARMUP_CALLS if tally.timings else _FIRST_WARMUP_CALLS
        with self._attending(tally):
            process = self._children[tally].process
            process.enter("warmup")
            reply = process.ask({"type": "warmup", "cpus": cpus, "calls": calls}, "warm")
            if not tally.timings:
                tally.slow_calls = reply["slow_calls"]
            return float(reply["call_s"])
        return 0.0

    def _turn(self, tally: Tally) -> Turn | None:
        with self._attending(tally):
            process = self._children[tally].process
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
    def _finish_order(tally: Tally) -> Message:
        cell = tally.member.cell
        again = cell.check and not cell.fuser.is_plain_eager and cell.workload.mode != "train"
        outputs = str(tally.late_outputs) if again and not tally.timings else None
        return {"type": "finish", "outputs": outputs}
