"""Runs one member in a real child process, with private folders and time and memory limits."""

from __future__ import annotations

from pathlib import Path

from benchcell_child.contract import messages
from benchcell_child.contract.catalogue import setup_steps
from benchcell_child.contract.codec import Message
from benchcell_child.contract.outcomes import Phase

from ..cells import Member
from ..machine import environment, memory, process_tree
from ..processes.launcher import Launcher
from ..processes.log import Log
from ..processes.process import Process
from ..processes.scratch import remove_tree
from .memory_budget import MemoryBudget
from .runner import Progress, Reply

_SMALL_BYTES = 64 << 20  # a child this small is not the reason why the machine is short of memory
# A fork that takes far longer than its parent did is stuck, and a fresh child replaces it.
_FORK_LIMIT_S, _FORK_LIMIT_TIMES_PARENT = 30.0, 10
_FORKS_AT_ONCE = 3  # each batch costs one more fork. A spare has no memory of its own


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
        parent: ProcessRunner | None = None,
    ) -> None:
        """Starts a fresh child, or forks `parent`, whose folders the fork then goes on using."""
        self._launcher, self._member, self._budget = launcher, member, budget
        self._progress, self._is_fork = progress, parent is not None
        self._is_alone, self._descendant_bytes = False, 0
        self._spares: list[Process] = []  # forks of this child that have not been used yet
        self.phase_started(Phase.START)
        timeout_s = member.cell.timeout_s
        if parent:
            self._process: Process = parent._next_fork()
            self._process.log = log
            timeout_s = min(timeout_s, parent._fork_limit_s)
        else:
            steps = setup_steps(member.cell.fuser.use, member.cell.workload)
            self._process = launcher.child(member.side, steps, timeout_s, log)
        self._process.start_job(timeout_s, watcher=self)
        self._idle_bytes: int = parent._idle_bytes if parent else memory.held(self.pid)
        self._temp: Path = parent._temp if parent else launcher.new_folder()
        self._cache = cache or self._temp / "cache"
        self._fork_limit_s: float = _FORK_LIMIT_S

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
            messages.Assign(
                cell.workload, cell.fuser, env, side.tree, side.pythonpath, side.packages
            )
        )
        return self._process.ask(job, reply)

    def prepare(self, request: messages.Prepare) -> messages.Prepared:
        return self.start_job(request, messages.Prepared)

    def warm_up(self, request: messages.WarmUp) -> messages.WarmedUp:
        self._process.enter(Phase.WARMUP)
        return self._process.ask(request, messages.WarmedUp)

    def take_turn(self, request: messages.TakeTurn) -> messages.Turn:
        self._process.enter(Phase.MEASURE)
        turn = self._process.ask(request, messages.Turn)
        self._is_alone = turn.is_alone
        return turn

    def time_single_calls(self, request: messages.TimeSingleCalls) -> messages.SingleCallsTimed:
        self._process.enter(Phase.MEASURE)
        return self._process.ask(request, messages.SingleCallsTimed)

    def list_packages(self) -> messages.PackagesListed:
        return self._process.ask(messages.ListPackages(), messages.PackagesListed)

    def trace_lines(self, request: messages.TraceLines) -> messages.LinesTraced:
        self._process.enter(Phase.MEASURE)
        return self._process.ask(request, messages.LinesTraced)

    def profile_operators(self, request: messages.ProfileOperators) -> messages.OperatorsProfiled:
        return self._process.ask(request, messages.OperatorsProfiled)

    def finish(self, request: messages.Finish) -> messages.Finished:
        self.phase_started(Phase.CHECK)  # the child checks its results and proves its fuser
        return self._process.ask(request, messages.Finished)

    def try_new_values(self, request: messages.TryNewValues) -> messages.NewValuesTried:
        return self._process.ask(request, messages.NewValuesTried)

    def get_ready_to_fork(self) -> messages.ReadyToFork:
        self.phase_started(Phase.START)
        self._fork_limit_s += _FORK_LIMIT_TIMES_PARENT * self.spent_s
        return self._process.ask(messages.GetReadyToFork(), messages.ReadyToFork)

    def fork(self, budget: MemoryBudget) -> ProcessRunner:
        log = self._process.log
        fork = ProcessRunner(
            self._launcher, self._member, self._cache, log, budget, self._progress, parent=self
        )
        log.note(f"child {fork.pid} is a fork of child {self.pid}")
        return fork

    def _next_fork(self) -> Process:
        if not self._spares:
            self._process.start_job(self._fork_limit_s)  # a waiting parent has no memory limit
            self._spares = self._launcher.fork(self._process, _FORKS_AT_ONCE)
            self._process.freeze()
        return self._spares.pop()

    def resume(self) -> messages.Prepared:
        return self._process.ask(messages.ResumeInFork(), messages.Prepared)

    def freeze(self) -> None:
        # A child that has only one thread is already still, because that waits on its pipe.
        if not self._is_alone:
            self._process.freeze()
        self._is_alone = False

    @property
    def processes(self) -> list[Process]:
        """The child, and its spare forks."""
        return [self._process, *self._spares]

    def end(self) -> None:
        self.phase_started(Phase.START)
        self._launcher.end(self.processes)
        self._budget.release(self.pid)
        if not self._is_fork:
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
