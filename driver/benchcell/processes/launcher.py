"""Provides fresh children, either forked from a side's template or started as new interpreters."""

from __future__ import annotations

import contextlib
import itertools
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import benchcell_child
from benchcell_child.contract.messages import (
    Boot,
    Build,
    CompilersReady,
    Fork,
    Forked,
    SetUpCompilers,
)
from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.paths import SCRATCH_VARIABLE
from benchcell_child.contract.preloading import Preload
from benchcell_child.contract.suites import OpenSuite, SuiteOpened, Test

from .. import signals
from ..cells import Side
from ..errors import without_repeats
from . import faults
from .faults import Fault, KeeperLost
from .keeper_link import KeeperLink
from .keeper_messages import Adopt, Adopted, End, Ended, Spawn, Spawned
from .log import Log
from .machine import environment
from .machine.launch_context import LaunchContext
from .process import Process
from .scratch import Scratch
from .shell_command import ShellCommand
from .template import Template

_ENTRY_SCRIPT = (
    'if __name__ == "__main__":\n    from benchcell_child.startup.boot import main\n\n    main()\n'
)
_MAX_TEMPLATES = 4
_STARTUP_S = 60.0  # on top of a cell's timeout, for importing torch and setting compilers up


@dataclass
class _TemplateState:
    """One side's template, and what it has reported."""

    folder: Path
    forks: bool  # False once forking has failed, or if it was never wanted
    build: Build | None = None  # the versions that its interpreter reported
    template: Template | None = None
    opened: SuiteOpened | None = None  # what pytest has collected, if the side has a suite


class Launcher:
    """Starts and ends every process of a run. Use it in a `with` block."""

    def __init__(
        self, launch: str, notice: Callable[[str], None], context: LaunchContext | None = None
    ) -> None:
        self.notice, self._notice_once = notice, without_repeats(notice)
        self._context = context or LaunchContext()
        self._forks = launch == "fork" and sys.platform == "linux"
        if launch == "fork" and not self._forks:
            notice("--launch fork needs Linux; starting a new interpreter for each child")
        self._states: dict[Side, _TemplateState] = {}
        self._folder_numbers = itertools.count()
        self._processes: set[Process] = set()
        self._working: set[Process] = set()

    def __enter__(self) -> Launcher:
        faults.require_open_files()
        with signals.deferred():
            self._scratch = Scratch()
            self._keeper = KeeperLink(self._scratch)
        try:
            self._copy_child_code()
        except BaseException as error:
            self.__exit__(type(error), error)
            raise
        return self

    def _copy_child_code(self) -> None:
        # Children import a copy of their package. Putting the driver's site-packages on their path
        # would give them the driver's torch in place of their own.
        self._child_code = self.new_folder()
        package = Path(benchcell_child.__file__).parent
        try:
            shutil.copytree(package, self._child_code / package.name, copy_function=shutil.copyfile)
        except shutil.Error as error:
            _, _, first_cause = error.args[0][0]  # it lists every file
            raise OSError(f"cannot write to the temp folder: {first_cause}") from None
        (self._child_code / "benchcell-child.py").write_text(_ENTRY_SCRIPT)

    def __exit__(self, kind: object = None, error: object = None, traceback: object = None) -> None:
        try:
            if isinstance(error, OSError):
                self._require_temp_space(str(error))
        finally:
            with signals.deferred():
                self._drop_processes()
                self._scratch.close()

    def _require_temp_space(self, complaint: str) -> None:
        faults.require_temp_space(self._scratch.path, complaint)

    def _drop_processes(self) -> None:
        self._keeper.close()
        while self._processes:
            self._processes.pop().close()

    def interrupt(self) -> None:
        """Kills every child. Another thread calls this after it has cancelled the work."""
        self._keeper.hang_up()

    def replace_keeper(self) -> None:
        """Starts a new keeper after the old one was killed. Templates start again on demand."""
        self._context.raise_if_cancelled()
        self.notice("the keeper process was killed; starting another")
        self._drop_processes()
        self._keeper = KeeperLink(self._scratch)
        for state in self._states.values():
            state.template = None

    def new_folder(self) -> Path:
        """Creates an empty folder, which is removed when the run ends."""
        folder = self._scratch.path / str(next(self._folder_numbers))
        folder.mkdir()
        return folder

    def launch_of(self, side: Side) -> str:
        """Returns how this side's children are really started: "fork" or "spawn"."""
        return "fork" if self._state_of(replace(side, suite=None)).forks else "spawn"

    def build_of(self, side: Side) -> Build | None:
        """Returns the side's Python and torch versions, or None if it has not started yet."""
        return self._state_of(side).build

    def _state_of(self, side: Side) -> _TemplateState:
        # Moved to the end, so that the first entry is the least recently used.
        state = self._states.pop(side.template, None) or _TemplateState(
            self.new_folder(), self._forks
        )
        self._states[side.template] = state
        return state

    def make_room_for(self, sides: Iterable[Side]) -> None:
        """Ends the least recently used templates, so that these sides' fit within the limit."""
        wanted = {one.template for side in sides for one in (side, replace(side, suite=None))}
        idle = [
            state for side, state in self._states.items() if state.template and side not in wanted
        ]
        for state in idle[: max(0, len(idle) + len(wanted) - _MAX_TEMPLATES)]:
            self._end_template(state)

    def run(self, command: ShellCommand, log: Log, each_second: Callable[[], None]) -> int | None:
        """Runs a shell command under the keeper, so that it too ends when the driver does."""
        process = self._start(["/bin/sh", "-c", command.text], command.folder, command.env, log)
        try:
            return process.wait(command.limit_s, each_second)
        finally:
            self.end([process])

    def tests_of(self, side: Side, timeout_s: float) -> tuple[Test, ...]:
        """Returns the tests of a side's suite. The process that collects them is its template."""
        side, state = side.template, self._state_of(side)
        if state.opened is None:
            self.make_room_for([side])
            state.template = self._new_template(side, state, timeout_s)
            assert state.opened is not None
            for skipped in state.opened.skipped:
                self._notice_once(f"pytest skips every test in {skipped}")
            if not state.forks:
                self._end_template(state)
        return state.opened.tests

    def child(
        self, side: Side, steps: Sequence[str], timeout_s: float, log: Log, test: str | None = None
    ) -> Process:
        """Returns a process that has imported torch and done the set-up, but has run no model."""
        if side.suite:
            self.tests_of(side, timeout_s)  # which shows whether it is safe to fork
        side, state = side.template, self._state_of(side)
        while state.forks:
            # A template that has worked before may have been killed, so it gets one replacement.
            had_template = state.template is not None
            try:
                template = self._template_for(side, state, steps, timeout_s)
                child = template.take_child(timeout_s + _STARTUP_S)
            except Fault as fault:
                self._end_template(state)
                if not had_template:
                    state.forks = False
                    self.notice(f"cannot fork ({fault.reason}); each child gets a new interpreter")
            else:
                child.log = log
                return child
        child = self._spawn(side, state, timeout_s, log, test)
        try:
            child.ask(SetUpCompilers(tuple(steps), str(state.folder)), CompilersReady)
        except Fault:
            self.end([child])
            raise
        return child

    def with_libraries(
        self, libraries: Preload, side: Side, steps: Sequence[str], timeout_s: float
    ) -> Template | None:
        """Returns a template that has also imported these libraries, if there can be one."""
        state = self._state_of(side)
        if state.forks and state.template:
            with contextlib.suppress(Fault):  # `child` will meet it again, and deal with it
                template = self._template_for(side.template, state, steps, timeout_s)
                return template.with_libraries(libraries, timeout_s + _STARTUP_S)
        return None

    def child_with(
        self, libraries: Preload, side: Side, steps: Sequence[str], timeout_s: float, log: Log
    ) -> Process | None:
        """Returns a child of that template, if it can fork one."""
        if template := self.with_libraries(libraries, side, steps, timeout_s):
            with contextlib.suppress(Fault):
                child = template.take_child(timeout_s + _STARTUP_S)
                child.log = log
                return child
        return None

    def _start(self, argv: list[str], folder: Path, env: dict[str, str], log: Log) -> Process:
        process = self._new_process()
        request = Spawn(process.token, tuple(argv), env, str(folder))
        process.started(self._keeper.ask(request, Spawned, process.child_fds).pid)
        process.log = log
        return process

    def _spawn(
        self, side: Side, state: _TemplateState, timeout_s: float, log: Log, test: str | None = None
    ) -> Process:
        """Starts a process, and waits until it has imported torch and collected any suite."""
        if side.suite:
            request = OpenSuite(side.suite, side.tree, side.pythonpath, test)
            return self._open_suite(request, replace(side, suite=None), state, timeout_s, log)
        argv = [side.python, "-u", str(self._child_code / "benchcell-child.py")]
        env = environment.for_side(side, state.folder, self._context.variables)
        env[SCRATCH_VARIABLE] = str(self._scratch.path)
        process = self._start(argv, self._context.cwd, env, log)
        process.start_job(timeout_s + _STARTUP_S)
        boot = Boot(side.allocator, side.tree, side.preload, side.libraries, side.overlay)
        try:
            state.build = process.ask(boot, Build)
        except Fault:
            self.end([process])
            raise
        return process

    def _open_suite(
        self, request: OpenSuite, side: Side, state: _TemplateState, timeout_s: float, log: Log
    ) -> Process:
        process = self.child(side, (), timeout_s, log)
        process.start_job(timeout_s + _STARTUP_S)
        try:
            opened = process.ask(request, SuiteOpened)
        except Fault:
            self.end([process])
            raise
        state.build, state.opened = self.build_of(side), state.opened or opened
        if state.forks and opened.why_not_fork:
            state.forks = False
            self._notice_once(f"each process imports its test again, because {opened.why_not_fork}")
        return process

    def _new_template(self, side: Side, state: _TemplateState, timeout_s: float) -> Template:
        return Template(self._spawn(side, state, timeout_s, Log()), self._fork, self.end)

    def _template_for(
        self, side: Side, state: _TemplateState, steps: Sequence[str], timeout_s: float
    ) -> Template:
        """Returns a template that has done these steps. It starts one if needed."""
        limit_s = timeout_s + _STARTUP_S
        if state.template is None:
            state.template = self._new_template(side, state, timeout_s)
            state.template.set_up((), state.folder, limit_s)
        return state.template.for_steps(steps, state.folder, limit_s)

    def _fork(self, parent: Process, count: int) -> list[Process]:
        """Has a template fork this many children, and has the keeper adopt them."""
        children = [self._new_process() for _ in range(count)]
        try:
            fds = [fd for child in children for fd in child.child_fds]
            pids = parent.ask(Fork(), Forked, fds).pids
            for child, pid in zip(children, pids):
                child.started(pid)
            adopt = Adopt(tuple(child.token for child in children), pids)
            if self._keeper.ask(adopt, Adopted).count != count:
                reason = "the keeper cannot adopt forked children on this machine"
                raise Fault(Status.ERROR, reason, Phase.START)
        except Fault:
            self.end(children)
            raise
        return children

    def _new_process(self) -> Process:
        process = Process(self._keeper, self._require_temp_space, self._working)
        self._processes.add(process)
        return process

    def _end_template(self, state: _TemplateState) -> None:
        if state.template:
            state.template.end()
        state.template = None

    def end(self, processes: Sequence[Process]) -> None:
        """Kills these processes and all their descendants."""
        live = [process for process in processes if process in self._processes]
        if live:
            with contextlib.suppress(KeeperLost):  # then they are dead already
                self._keeper.ask(End(tuple(process.token for process in live)), Ended)
        for process in live:
            self._processes.remove(process)
            process.close()
