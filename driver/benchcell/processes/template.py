"""A process that children are forked from, with its spare children and the templates below it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchcell_child.contract.messages import CompilersReady, SetUpCompilers
from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.preloading import Preload, Preloaded

from .faults import Fault
from .process import Process

_FORKS_AT_ONCE = 8  # children are forked in batches, and wait as spares until they are needed
_MOST_WITH_LIBRARIES = 3


@dataclass
class Template:
    """Hands out forked children. Each method gets the seconds that a request may take."""

    process: Process
    fork: Callable[[Process, int], list[Process]]
    end_processes: Callable[[Sequence[Process]], None]
    _steps_done: list[str] = field(default_factory=list)  # of the compilers' set-up
    _spares: list[Process] = field(default_factory=list)
    _for_compilers: Template | None = None
    # The least recently used comes first. None stands for libraries that cannot be preloaded.
    _with_libraries: dict[Preload, Template | None] = field(default_factory=dict)

    def set_up(self, steps: Sequence[str], folder: Path, limit_s: float) -> None:
        """Runs steps of the compilers' set-up. Raises Fault if it is then not safe to fork."""
        self.end_processes(list(self._below()))  # they were forked before these steps
        self._spares, self._with_libraries = [], {}
        self.process.start_job(limit_s)
        ready = self.process.ask(SetUpCompilers(tuple(steps), str(folder)), CompilersReady)
        self._steps_done += steps
        if ready.threads != 1:  # forking a process with several threads can deadlock
            raise Fault(Status.ERROR, f"the template has {ready.threads} threads", Phase.START)

    def for_steps(self, steps: Sequence[str], folder: Path, limit_s: float) -> Template:
        """Returns a template that has done these steps of the compilers' set-up.

        Importing a compiler raises glibc's thresholds, which makes some eager code faster. So that
        a time does not depend on the cells before it, compilers are set up in a fork.
        """
        if not steps:
            return self
        template = self._for_compilers = self._for_compilers or self._branch(limit_s)
        if missing := [step for step in steps if step not in template._steps_done]:
            template.set_up(missing, folder, limit_s)
        return template

    def take_child(self, limit_s: float) -> Process:
        if not all(spare.alive for spare in self._spares):
            raise Fault(Status.CRASHED, "a waiting child died", Phase.START)
        if not self._spares:
            self.process.start_job(limit_s)
            self._spares = self.fork(self.process, _FORKS_AT_ONCE)
        return self._spares.pop()

    def with_libraries(self, libraries: Preload, limit_s: float) -> Template | None:
        """Returns a template that has imported these libraries, or None if none may fork."""
        known = self._with_libraries
        if libraries not in known:
            alive = [(key, template) for key, template in known.items() if template]
            for key, template in alive[: 1 - _MOST_WITH_LIBRARIES]:
                template.end()
                del known[key]
            known[libraries] = self._preload(libraries, limit_s)
        known[libraries] = known.pop(libraries)
        return known[libraries]

    def end(self) -> None:
        self.end_processes([*self._below(), self.process])

    def _branch(self, limit_s: float) -> Template:
        return Template(self.take_child(limit_s), self.fork, self.end_processes)

    def _preload(self, libraries: Preload, limit_s: float) -> Template | None:
        template = self._branch(limit_s)
        template.process.start_job(limit_s)
        with contextlib.suppress(Fault):
            if not template.process.ask(libraries, Preloaded).why_not_fork:
                return template
        template.end()
        return None

    def _below(self) -> Iterator[Process]:
        yield from self._spares
        for template in filter(None, (self._for_compilers, *self._with_libraries.values())):
            yield from (*template._below(), template.process)
