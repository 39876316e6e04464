"""The session of one command: its processes on this machine, its progress, and its executors.

Every command creates one, so this module imports the measuring code only when it is needed.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from benchcell_child.contract.outcomes import Phase

from ..errors import without_repeats
from ..processes.machine.launch_context import DEFAULT_LAUNCH, Launch
from ..requests.commands import LongRequest
from ..timesheet import Activity, Stage, Timesheet

if TYPE_CHECKING:
    from benchcell_child.contract.suites import Test

    from ..cells import Group, Side
    from ..measure.runner import Host
    from ..requests.options import Request
    from ..results.records import Measured
    from ..sides.releases.overlays import Overlays
    from .executor import Executor, GroupDone
    from .listener import Listener

# Takes the launch method and a function that shows a notice. Tests pass one that gives a fake.
HostFactory = Callable[[Launch, Callable[[str], None]], AbstractContextManager["Host"]]


def process_host(launch: Launch, notice: Callable[[str], None]) -> AbstractContextManager[Host]:
    """Returns the host that measures in real processes."""
    from ..measure.process_host import ProcessHost

    return ProcessHost(launch, notice)


class Session:
    """Gives a command what it needs to measure, inside an `open` block."""

    def __init__(self, listener: Listener, make_host: HostFactory = process_host) -> None:
        self.listener, self.notice_once = listener, without_repeats(listener.notice)
        self.launch = DEFAULT_LAUNCH
        self.timesheet = Timesheet()
        self.most_at_once = 0  # of the groups that were being measured at the same time
        self._make_host = make_host
        self._stack: contextlib.ExitStack | None = None
        self._host: Host | None = None
        self._overlays: Overlays | None = None

    @contextlib.contextmanager
    def open(
        self, launch: Launch, work_dir: Path | None = None, install_limit_s: float | None = None
    ) -> Iterator[None]:
        """Lets processes start on this machine. Leaving the block ends them all.

        Requirements are installed when they are first needed, and are kept only in a `work_dir`.
        """
        self.launch, self._work_dir, self._install_limit_s = launch, work_dir, install_limit_s
        try:
            with contextlib.ExitStack() as self._stack:
                yield
        finally:
            self._stack = self._host = self._overlays = None

    @property
    def host(self) -> Host:
        """This machine. A run on a cluster never needs it."""
        assert self._stack is not None, "this needs an `open` block"
        if self._host is None:
            host = self._make_host(self.launch, self.listener.notice)
            self._host = self._stack.enter_context(host)
        return self._host

    @property
    def overlays(self) -> Overlays:
        """The installed requirements of sides and variants, on this machine."""
        from ..sides.releases.overlays import Overlays

        if self._overlays is None:
            limit_s = self._install_limit_s
            self._overlays = Overlays(self.host, self.progress, self._work_dir, limit_s)
        return self._overlays

    def installed(self, group: Group) -> Group:
        """Returns a group as it can run on this machine, after installing what it requires."""
        is_needed = any(member.side.needs_overlay for member in group.members)
        return group.with_each(self.overlays.for_member) if is_needed else group

    def collect(self, side: Side, timeout_s: float, name: str = "") -> Sequence[Test]:
        """Returns the tests of a side's suite. `name` says which side that is, if there are two."""
        from ..sides.collecting import collect

        if side.needs_overlay:
            side = self.overlays.for_side(side)
        self.progress(f"pytest's collection{name and ' on '}{name}", Phase.START)
        return collect(self.host, side, timeout_s, name)

    def now(self) -> float:
        return self._host.now() if self._host else time.monotonic()

    @contextlib.contextmanager
    def executor(self, request: Request, groups: Sequence[Group]) -> Iterator[Executor]:
        """Gives the executor that a request asks for, ready for any of these groups."""
        from .cluster.client import Dask
        from .executor import Local
        from .jobs.pool import Pool

        if isinstance(request, LongRequest) and request.cluster is not None:
            with Dask(self, request.cluster, groups) as cluster:
                yield cluster
            return
        self.host.now()  # an unusable machine, or a requirement, must fail before any work
        for group in groups:
            self.installed(group)
        if isinstance(request, LongRequest) and request.jobs != 1:
            with contextlib.closing(Pool(self, request.jobs)) as pool:
                yield pool
        else:
            yield Local(self, may_suggest_jobs=isinstance(request, LongRequest))

    def measure(self, group: Group) -> list[Measured]:
        """Measures one group in this process."""
        from .executor import Local

        (done,) = Local(self).submit([group])
        return done.results

    def progress(self, subject: str, phase: Phase) -> None:
        """Notes what this process is working on from now on: a cell, or a source tree."""
        activity = Activity.of(subject, phase)
        self.timesheet.enter(activity.stage)
        self.listener.working_on([activity])

    def show_work_of_others(self, activities: Sequence[Activity]) -> None:
        """Notes what each busy job or worker is doing."""
        self.most_at_once = max(self.most_at_once, len(activities))
        self.listener.working_on(activities)

    def wait_for(self, finished: Iterator[GroupDone]) -> Iterator[GroupDone]:
        """Yields the groups that other processes have results for, and counts their time."""
        self.timesheet.enter(None)
        for done in finished:
            self.most_at_once = max(self.most_at_once, 1)
            self.timesheet.add_work_of_others(done.seconds)
            if done.results:
                yield done
        self.timesheet.enter(Stage.STARTING)
