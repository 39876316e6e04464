"""Runs one member in a real child process, with private folders and time and memory limits."""

from __future__ import annotations

import contextlib
import math
import sys
from pathlib import Path

from benchcell_child.contract import messages, profiles
from benchcell_child.contract.catalogue import setup_steps
from benchcell_child.contract.checks import CheckOutputs
from benchcell_child.contract.codec import Message
from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.preloading import ImportsSeen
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
from .shared_imports import SharedImports, may_share

_SMALL_BYTES = 64 << 20  # a child this small is not the reason why the machine is short of memory
_JOBS_THAT_SHARE = (messages.Prepare, CheckOutputs)  # they build as a first child does


class ProcessRunner:
    """Implements `Runner`. The child has a temp folder of its own, and the cell's time limit."""

    def __init__(
        self,
        launcher: Launcher,
        imports: SharedImports,
        member: Member,
        job: Message,
        cache: Path | None,
        log: Log,
        budget: MemoryBudget,
        progress: Progress,
    ) -> None:
        self._launcher, self._member, self._job, self._budget = launcher, member, job, budget
        self._progress, self._is_alone, self._descendant_bytes = progress, False, 0
        self._log, self._given_cache, self._imports = log, cache, imports
        self._waits_in_test = False  # whether it is idle inside a test's call of `benchmark`
        self._start_child()

    def _start_child(self) -> None:
        member, job, launcher = self._member, self._job, self._launcher
        cell, side = member.cell, member.side
        self.phase_started(Phase.START)
        self._is_first = isinstance(job, messages.Prepare) and job.first and may_share(member)
        if self._is_first:
            self._imports.forget(member)
        known = self._imports.of(member) if isinstance(job, _JOBS_THAT_SHARE) else None
        where = (side, setup_steps(cell.fuser.use, cell.workload), cell.timeout_s, self._log)
        child = launcher.child_with(known.libraries, *where) if known else None
        self._on_trial = known if child and known and not known.is_proven else None
        self.process = child or launcher.child(*where, cell.workload.test)
        self.process.start_job(cell.timeout_s, watcher=self)
        self._idle_bytes = memory.held(self.pid)
        self._temp = launcher.new_folder()
        self._cache = self._given_cache or self._temp / "cache"
        self._send_job()

    @property
    def pid(self) -> int:
        return self.process.pid

    @property
    def phase(self) -> Phase:
        return self.process.phase

    @property
    def spent_s(self) -> float:
        return self.process.spent_s

    @property
    def is_alive(self) -> bool:
        return self.process.alive

    def _send_job(self) -> None:
        cell, side, job = self._member.cell, self._member.side, self._job
        self.process.log.note(f"child {self.pid} starts the job {type(job).__name__}")
        env = environment.private_folders(self._cache, self._temp)
        reports = self._is_first or self._on_trial is not None
        self.process.tell(
            messages.Assign(
                cell.workload, cell.fuser, env, side.tree, side.pythonpath, side.packages, reports
            )
        )
        self.process.tell(job)

    def first_reply(self, reply: type[Reply]) -> Reply:
        while (answer := self.first_reply_within(math.inf, reply)) is None:
            pass
        return answer

    def first_reply_within(self, seconds: float, reply: type[Reply]) -> Reply | None:
        try:
            answer = self.process.receive_within(seconds, reply)
        except Fault:
            if not self._on_trial:
                raise
            self._log.note("its libraries cannot be imported ahead, so each child imports them")
            self._imports.forget(self._member)
            self.end()
            self._start_child()
            return None
        is_test = self._member.cell.workload.test and not isinstance(self._job, CompareOutputs)
        self._waits_in_test = bool(is_test and answer)
        return answer

    def preload_for_later(self) -> bool:
        known, cell = self._imports.of(self._member), self._member.cell
        if known is None or known.is_preloaded:
            return False
        known.is_preloaded, steps = True, setup_steps(cell.fuser.use, cell.workload)
        self._launcher.with_libraries(known.libraries, self._member.side, steps, cell.timeout_s)
        return True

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

    # The process calls the next four methods while it waits for a reply.

    def phase_started(self, phase: Phase) -> None:
        self._progress(self._member.cell.id, phase)

    def memory_reported(self, peak_bytes: int) -> None:
        self._budget.charge(self.pid, peak_bytes, self._member.cell.memory_limit_bytes, self.phase)

    def imports_seen(self, seen: ImportsSeen) -> None:
        if self._on_trial is None:
            self._imports.note(self._member, seen)
        elif seen.state == self._on_trial.state:
            self._on_trial.is_proven, self._on_trial = True, None
        else:
            raise Fault(Status.ERROR, "the order of its imports matters", self.phase)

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
