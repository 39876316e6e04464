"""Provides fresh children: forked from a side's template, or spawned."""

from __future__ import annotations

import contextlib
import itertools
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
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

from .. import signals
from ..cells import Side
from ..machine import environment
from ..machine.launch_context import LaunchContext
from .faults import Fault, KeeperLost
from .keeper_link import KeeperLink
from .keeper_messages import Adopt, Adopted, End, Ended, Spawn, Spawned
from .log import Log
from .process import Process
from .scratch import Scratch

_ENTRY = (
    'if __name__ == "__main__":\n    from benchcell_child.startup.boot import main\n\n    main()\n'
)
_FORKS_AT_ONCE = 8
_MOST_TEMPLATES = 4
_STARTUP_S = 60.0  # on top of a cell's timeout, for importing torch and for the groundwork


@dataclass
class _Site:
    """What a run keeps for one side."""

    folder: Path
    forks: bool
    build: Build | None = None  # the versions that its interpreter reported
    template: Process | None = None
    done: list[str] = field(default_factory=list)
    spares: list[Process] = field(default_factory=list)


class Launcher:
    def __init__(
        self, launch: str, notice: Callable[[str], None], here: LaunchContext | None = None
    ) -> None:
        self.notice = notice
        self._here = here or LaunchContext()
        self._forks = launch == "fork" and sys.platform == "linux"
        if launch == "fork" and not self._forks:
            notice("--launch fork needs Linux; starting a new interpreter for each child")
        self._sites: dict[Side, _Site] = {}
        self._names = itertools.count()
        self._processes: set[Process] = set()

    def __enter__(self) -> Launcher:
        with signals.deferred():
            self._scratch = Scratch()
            self._keeper = KeeperLink(self._scratch)
        # A copy, alone on the path: the driver's site-packages would bring the driver's torch.
        self._library = self.new_folder()
        package = Path(benchcell_child.__file__).parent
        shutil.copytree(package, self._library / package.name, copy_function=shutil.copyfile)
        (self._library / "benchcell-child.py").write_text(_ENTRY)
        return self

    def __exit__(self, *error: object) -> None:
        with signals.deferred():
            self._drop_processes()
            self._scratch.close()

    def _drop_processes(self) -> None:
        self._keeper.close()
        while self._processes:
            self._processes.pop().close()

    def interrupt(self) -> None:
        """For another thread, once it has called the work off. Every child dies."""
        self._keeper.hang_up()

    def replace_keeper(self) -> None:
        self._here.raise_if_cancelled()
        self.notice("the keeper process was killed; starting another")
        self._drop_processes()
        self._keeper = KeeperLink(self._scratch)
        for site in self._sites.values():
            site.template, site.done, site.spares = None, [], []

    def new_folder(self) -> Path:
        folder = self._scratch.path / str(next(self._names))
        folder.mkdir()
        return folder

    def launch_of(self, side: Side) -> str:
        return "fork" if self._site(side).forks else "spawn"

    def build_of(self, side: Side) -> Build | None:
        """The side's Python and torch, once one of its processes has started."""
        return self._site(side).build

    def _site(self, side: Side) -> _Site:
        # Moved to the end, so that the first site is the one that was used longest ago.
        site = self._sites.pop(side.template, None) or _Site(self.new_folder(), self._forks)
        self._sites[side.template] = site
        return site

    def make_room_for(self, sides: Iterable[Side]) -> None:
        wanted = {side.template for side in sides}
        idle = [site for side, site in self._sites.items() if site.template and side not in wanted]
        for site in idle[: max(0, len(idle) + len(wanted) - _MOST_TEMPLATES)]:
            self._end_template(site)

    def run(self, command: str, folder: Path, env: dict[str, str], log: Log) -> int:
        """Runs a shell command under the keeper, so that it too ends when the driver does."""
        process = self._start(["/bin/sh", "-c", command], folder, env, log)
        try:
            return process.wait()
        finally:
            self.end([process])

    def child(self, side: Side, needs: Sequence[str], timeout_s: float, log: Log) -> Process:
        """A process that has imported torch, done the groundwork, and run no model."""
        side, site = side.template, self._site(side)
        for last_try in (False, True):
            if not site.forks:
                break
            replaceable = site.template is not None and not last_try
            try:
                child = self._forked(side, site, needs, timeout_s)
            except Fault as fault:
                self._end_template(site)
                if not replaceable:
                    site.forks = False
                    self.notice(f"cannot fork ({fault.reason}); each child gets a new interpreter")
            else:
                child.log = log
                return child
        child = self._spawn(side, site, timeout_s, log)
        try:
            child.ask(SetUpCompilers(tuple(needs), str(site.folder)), CompilersReady)
        except Fault:
            self.end([child])
            raise
        return child

    def _start(self, argv: list[str], folder: Path, env: dict[str, str], log: Log) -> Process:
        process = self._new_process()
        order = Spawn(process.token, tuple(argv), env, str(folder))
        process.started(self._keeper.ask(order, Spawned, process.far_ends).pid)
        process.log = log
        return process

    def _spawn(self, side: Side, site: _Site, timeout_s: float, log: Log) -> Process:
        argv = [side.python, "-u", str(self._library / "benchcell-child.py")]
        env = environment.for_side(side, site.folder, self._here.variables)
        env[SCRATCH_VARIABLE] = str(self._scratch.path)
        process = self._start(argv, self._here.cwd, env, log)
        process.start_job(timeout_s + _STARTUP_S)
        boot = Boot(side.allocator, side.tree, side.preload, side.libraries)
        try:
            site.build = process.ask(boot, Build)
        except Fault:
            self.end([process])
            raise
        return process

    def _forked(self, side: Side, site: _Site, needs: Sequence[str], timeout_s: float) -> Process:
        fresh = site.template is None
        template = site.template = site.template or self._spawn(side, site, timeout_s, Log())
        template.start_job(timeout_s + _STARTUP_S)
        missing = [need for need in needs if need not in site.done]
        if fresh or missing:
            self.end(site.spares)
            site.spares = []
            order = SetUpCompilers(tuple(missing), str(site.folder))
            threads = template.ask(order, CompilersReady).threads
            site.done += missing
            if threads != 1:
                raise Fault(Status.ERROR, f"the template has {threads} threads", Phase.START)
        if not all(spare.alive for spare in site.spares):
            raise Fault(Status.CRASHED, "a waiting child died", Phase.START)
        if not site.spares:
            spares = site.spares = [self._new_process() for _ in range(_FORKS_AT_ONCE)]
            fds = [fd for spare in spares for fd in spare.far_ends]
            pids = template.ask(Fork(), Forked, fds).pids
            for spare, pid in zip(spares, pids):
                spare.started(pid)
            adopt = Adopt(tuple(spare.token for spare in spares), pids)
            if self._keeper.ask(adopt, Adopted).count != len(spares):
                raise Fault(
                    Status.ERROR, "the keeper cannot adopt forked children here", Phase.START
                )
        return site.spares.pop()

    def _new_process(self) -> Process:
        process = Process(self._keeper)
        self._processes.add(process)
        return process

    def _end_template(self, site: _Site) -> None:
        self.end([*site.spares, *filter(None, [site.template])])
        site.template, site.done, site.spares = None, [], []

    def end(self, processes: Sequence[Process]) -> None:
        """Kills these processes and all their descendants."""
        live = [process for process in processes if process in self._processes]
        if live:
            with contextlib.suppress(KeeperLost):  # then they are dead already
                self._keeper.ask(End(tuple(process.token for process in live)), Ended)
        for process in live:
            self._processes.remove(process)
            process.close()
