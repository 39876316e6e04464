"""This machine, as the place where groups are measured in real processes."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from benchcell_child.contract.codec import Message
from benchcell_child.contract.downloads import ModelFound
from benchcell_child.contract.messages import Build
from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.suites import Test

from ..cells import Member, Side
from ..processes.faults import Fault, KeeperLost
from ..processes.launcher import Launcher
from ..processes.log import Log
from ..processes.machine import memory
from ..processes.machine.cpus import Cpus
from ..processes.machine.launch_context import LaunchContext
from ..processes.shell_command import ShellCommand
from .memory_budget import MemoryBudget
from .priming import CompilerPrimer
from .process_runner import ProcessRunner
from .runner import Progress, Reply, Runner
from .shared_imports import SharedImports
from .weights import ModelFinder


class ProcessHost:
    """Implements `Host`. Use it in a `with` block; leaving the block ends every process."""

    def __init__(
        self, launch: str, notice: Callable[[str], None], context: LaunchContext | None = None
    ) -> None:
        self._notice = notice
        self._launcher = Launcher(launch, notice, context)
        self._primer = CompilerPrimer(self)
        self._imports = SharedImports()
        self._finder = ModelFinder(self)
        self.cpus = Cpus(notice, context)

    def __enter__(self) -> ProcessHost:
        self._launcher.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._launcher.__exit__(*error)

    def interrupt(self) -> None:
        """Kills every child. Another thread calls this after it has cancelled the work."""
        self._launcher.interrupt()

    def now(self) -> float:
        return time.monotonic()

    def notice(self, text: str) -> None:
        self._notice(text)

    def new_folder(self) -> Path:
        return self._launcher.new_folder()

    def free_memory(self) -> int:
        return memory.available()

    def idle_cores(self) -> int:
        return self.cpus.idle_cores()

    def claim_cpus(self, count: int) -> contextlib.AbstractContextManager[tuple[list[int], bool]]:
        return self.cpus.claim(count)

    def reserve_devices(self, members: Sequence[Member]) -> contextlib.AbstractContextManager[None]:
        devices = ((member.cell.workload.device, dict(member.side.env)) for member in members)
        return self.cpus.reserve((device, env) for device, env in devices if device != "cpu")

    def make_room_for(self, sides: Sequence[Side]) -> None:
        self._launcher.make_room_for(sides)

    def find_model(self, member: Member, log: Log) -> ModelFound:
        return self._finder.find(member, log)

    def find_tests(self, side: Side, timeout_s: float) -> Sequence[Test]:
        return self._launcher.tests_of(side, timeout_s)

    def prime_compiler(self, member: Member, log: Log, progress: Progress) -> None:
        self._primer.prime(member, log, progress)

    def start_runner(
        self,
        member: Member,
        job: Message,
        cache: Path,
        log: Log,
        budget: MemoryBudget,
        progress: Progress,
    ) -> Runner:
        return ProcessRunner(
            self._launcher, self._imports, member, job, cache, log, budget, progress
        )

    def end_runners(self, runners: Sequence[Runner]) -> None:
        real = [runner for runner in runners if isinstance(runner, ProcessRunner)]
        for process_runner in real:
            process_runner.phase_started(Phase.START)
            process_runner.leave_test()
        self._launcher.end([runner.process for runner in real])
        for runner in runners:
            runner.end()

    def run_job(self, member: Member, log: Log, job: Message, reply: type[Reply]) -> Reply:
        budget = MemoryBudget(self.free_memory())
        with contextlib.ExitStack() as stack:
            try:
                runner = ProcessRunner(
                    self._launcher, self._imports, member, job, None, log, budget, lambda *_: None
                )
                stack.callback(runner.end)
                return runner.first_reply(reply)
            except KeeperLost:
                self.recover()
                raise Fault(Status.CRASHED, "benchcell's keeper was killed", Phase.CHECK) from None

    def recover(self) -> None:
        self._launcher.replace_keeper()

    def known_build(self, side: Side) -> Build | None:
        return self._launcher.build_of(side)

    def find_build(self, member: Member) -> Build | None:
        if self.known_build(member.side) is None:
            self.make_room_for([member.side])
            with contextlib.suppress(Fault):
                child = self._launcher.child(member.side, [], member.cell.timeout_s, Log())
                self._launcher.end([child])
        return self.known_build(member.side)

    def launch_method(self, side: Side) -> str:
        return self._launcher.launch_of(side)

    def run_command(
        self, command: ShellCommand, log: Log, each_second: Callable[[], None]
    ) -> int | None:
        return self._launcher.run(command, log, each_second)
