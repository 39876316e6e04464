"""Runs one member in a real child process, with private folders and time and memory limits."""

from __future__ import annotations

from pathlib import Path

from benchcell_child.contract import messages
from benchcell_child.contract.catalogue import setup_steps
from benchcell_child.contract.codec import Message
from benchcell_child.contract.outcomes import Phase

from ..cells import Member
from ..machine import environment, memory
from ..processes.launcher import Launcher
from ..processes.log import Log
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
        self._progress = progress
        self.phase_started(Phase.START)
        timeout_s = member.cell.timeout_s
        steps = setup_steps(member.cell.fuser.use, member.cell.workload)
        self._process = launcher.child(member.side, steps, timeout_s, log)
        self._process.start_job(timeout_s, watcher=self)
        self._idle_bytes = memory.held(self.pid)
        self._temp = launcher.new_folder()
        self._cache = cache or self._temp / "cache"

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def phase(self) -> Phase:
        return self._process.phase

    @property
    def spent_s(self) -> float:
        return self._process.spent_s

    def start_job(self, job: Message, reply: type[Reply]) -> Reply:
        """Tells the child its cell and its job, and waits for the first reply."""
        cell, side = self._member.cell, self._member.side
        self._process.log.note(f"child {self.pid} starts the job {type(job).__name__}")
        env = environment.private_folders(self._cache, self._temp)
        self._process.tell(
            messages.Assign(cell.workload, cell.fuser, env, side.tree, side.pythonpath)
        )
        return self._process.ask(job, reply)

    def prepare(self, request: messages.Prepare) -> messages.Prepared:
        return self.start_job(request, messages.Prepared)

    def warm_up(self, request: messages.WarmUp) -> messages.WarmedUp:
        self._process.enter(Phase.WARMUP)
        return self._process.ask(request, messages.WarmedUp)

    def take_turn(self, request: messages.TakeTurn) -> messages.Turn:
        self._process.enter(Phase.MEASURE)
        return self._process.ask(request, messages.Turn)

    def finish(self, request: messages.Finish) -> messages.Finished:
        self.phase_started(Phase.CHECK)  # the child checks its results and proves its fuser
        return self._process.ask(request, messages.Finished)

    def try_new_values(self, request: messages.TryNewValues) -> messages.NewValuesTried:
        return self._process.ask(request, messages.NewValuesTried)

    def freeze(self) -> None:
        self._process.freeze()

    def end(self) -> None:
        self.phase_started(Phase.START)
        self._launcher.end([self._process])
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
        used += memory.held_by_descendants(self.pid, allowed - used)
        budget.charge(self.pid, used, cell_limit, self.phase)
        # Less than a twentieth of the memory that was free at the start is left.
        if used > _SMALL_BYTES and memory.available() < budget.free_bytes // 20:
            raise budget.exhausted(self.phase)
