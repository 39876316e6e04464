"""Runs one member in a real child process, with private folders and time and memory limits."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path

from benchcell_child.contract import messages, profiles
from benchcell_child.contract.catalogue import setup_steps
from benchcell_child.contract.codec import Message
from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.side_outputs import CompareOutputs
from benchcell_child.contract.suites import EndTest, TestEnded

from ..cells import Member
from ..errors import Interrupted
from ..processes.faults import Fault, KeeperLost
from ..processes.launcher import Launcher
from ..processes.log import Log
from ..processes.machine import environment, memory, process_tree
from ..processes.scratch import remove_tree
from .memory_budget import MemoryBudget
from .runner import Progress, Reply

_SMALL_BYTES = 64 << 20  # a child this small is not the reason why the machine is short of memory


class ProcessRunner:
    """Implements `Runner`. The child has a temp folder of its own, and the cell's time limit."""

    def __init__(
        self,
        launcher: Launcher,
        member: Member,
        cache: Path | None,
        log: Log,
        budget: MemoryBudget,
        progress: Progress,
    ) -> None:
        self._launcher, self._member, self._budget = launcher, member, budget
        self._progress, self._is_alone, self._descendant_bytes = progress, False, 0
        self.phase_started(Phase.START)
        self._waits_in_test = False  # whether it is idle inside a test's call of `benchmark`
        steps, test = (
            setup_steps(member.cell.fuser.use, member.cell.workload),
            member.cell.workload.test,
        )
        self.process = launcher.child(member.side, steps, member.cell.timeout_s, log, test)
        self.process.start_job(member.cell.timeout_s, watcher=self)
        self._idle_bytes = memory.held(self.pid)
        self._temp = launcher.new_folder()
        self._cache = cache or self._temp / "cache"

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def phase(self) -> Phase:
        return self.process.phase

    @property
    def spent_s(self) -> float:
        return self.process.spent_s

    def start_job(self, job: Message, reply: type[Reply]) -> Reply:
        cell, side = self._member.cell, self._member.side
        self.process.log.note(f"child {self.pid} starts the job {type(job).__name__}")
        env = environment.private_folders(self._cache, self._temp)
        self.process.tell(
            messages.Assign(
                cell.workload, cell.fuser, env, side.tree, side.pythonpath, side.packages
            )
        )
        answer = self.process.ask(job, reply)
        self._waits_in_test = bool(cell.workload.test) and not isinstance(job, CompareOutputs)
        return answer

    def ask(self, request: Message, reply: type[Reply]) -> Reply:
        match request:
            case messages.WarmUp():
                self.process.enter(Phase.WARMUP)
            case messages.TakeTurn() | messages.TimeSingleCalls() | profiles.TraceLines():
                self.process.enter(Phase.MEASURE)
            case messages.Finish() | EndTest():  # the child checks its results and proves its fuser
                self.phase_started(Phase.CHECK)
        was_in_test, self._waits_in_test = self._waits_in_test, False
        answer = self.process.ask(request, reply)
        self._waits_in_test = was_in_test and not isinstance(request, EndTest)
        self._is_alone = isinstance(answer, messages.Turn) and answer.is_alone
        return answer

    def freeze(self) -> None:
        # A child that has only one thread is already still, because that waits on its pipe.
        if not self._is_alone:
            self.process.freeze()
        self._is_alone = False

    def leave_test(self) -> None:
        """Lets a test end, so that its fixtures are torn down. It no longer matters if it fails."""
        if self._waits_in_test and not isinstance(sys.exc_info()[1], (Interrupted, KeeperLost)):
            with contextlib.suppress(Fault):
                self.ask(EndTest(), TestEnded)

    def end(self) -> None:
        self.leave_test()
        self.phase_started(Phase.START)
        self._launcher.end([self.process])
        self._budget.release(self.pid)
        remove_tree(self._temp)

    # The process calls the next three methods while it waits for a reply.

    def phase_started(self, phase: Phase) -> None:
        self._progress(self._member.cell.id, phase)

    def memory_reported(self, peak_bytes: int) -> None:
        self._budget.charge(self.pid, peak_bytes, self._member.cell.memory_limit_bytes, self.phase)

    def still_waiting(self) -> None:
        """Reads the memory of the child and its descendants, and charges it to the budget."""
        budget = self._budget
        cell_limit = self._member.cell.memory_limit_bytes
        used = memory.held(self.pid) - self._idle_bytes
        allowed = min(cell_limit or budget.limit, budget.limit)
        if process_tree.KERNEL_LISTS_CHILDREN or self.phase is not Phase.MEASURE:
            self._descendant_bytes = memory.held_by_descendants(self.pid, allowed - used)
        used += self._descendant_bytes  # reading every process would disturb a turn
        budget.charge(self.pid, used, cell_limit, self.phase)
        # Less than a twentieth of the memory that was free at the start is left.
        if used > _SMALL_BYTES and memory.available() < budget.free_bytes // 20:
            raise budget.exhausted(self.phase)
