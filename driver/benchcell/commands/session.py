"""The session, which owns the place where groups are measured: this machine, or a cluster.

Every command creates one, so this module imports the measuring code only when it is needed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from ..processes.machine.launch_context import DEFAULT_LAUNCH, Launch
from ..timesheet import Activity, Stage, Timesheet

if TYPE_CHECKING:
    from benchcell_child.contract.messages import Build
    from benchcell_child.contract.outcomes import Phase

    from ..cells import Group, Member
    from ..execute.cluster.client import Cluster
    from ..execute.cluster.delegated import GroupDone
    from ..measure.runner import Host
    from ..results.records import Measured
    from ..results.run_info import WorkerFacts
    from ..sides.releases.overlays import Overlays
    from .listener import Listener
    from .requests import Jobs

WINDOWS_IS_UNSUPPORTED = "Windows cannot freeze processes as benchcell needs; use WSL"

# Takes the launch method and a function that shows a notice. Tests pass one that gives a fake.
HostFactory = Callable[[Launch, Callable[[str], None]], AbstractContextManager["Host"]]


def process_host(launch: Launch, notice: Callable[[str], None]) -> AbstractContextManager[Host]:
    """Returns the host that measures in real processes."""
    from ..measure.process_host import ProcessHost

    return ProcessHost(launch, notice)


class Session:
    """Measures groups for a workflow, inside an `on_this_machine` or `on_cluster` block."""

    def __init__(self, listener: Listener, make_host: HostFactory = process_host) -> None:
        self.listener = listener
        self._make_host = make_host
        self._host: Host | None = None
        self._cluster: Cluster | None = None
        self._launch = DEFAULT_LAUNCH
        self._overlays: Overlays | None = None
        self._work_dir: Path | None = None
        self._install_limit_s: float | None = None
        self._pools = contextlib.ExitStack()  # ends the jobs of a sweep that is left unfinished
        self._may_suggest_jobs = False
        self._timesheet = Timesheet()
        self._most_at_once = 0  # of the groups that were being measured at the same time

    @contextlib.contextmanager
    def on_this_machine(
        self, launch: Launch, work_dir: Path | None = None, install_limit_s: float | None = None
    ) -> Iterator[None]:
        """Measures on this machine. Leaving the block ends every process.

        Requirements are installed when they are first needed, and are kept only in a `work_dir`.
        """
        self._launch, self._work_dir, self._install_limit_s = launch, work_dir, install_limit_s
        with self._make_host(launch, self.listener.notice) as self._host, self._pools:
            try:
                yield
            finally:
                self._host, self._overlays = None, None

    @contextlib.contextmanager
    def on_cluster(self, address: str, launch: Launch, groups: Sequence[Group]) -> Iterator[None]:
        """Measures on a Dask cluster. The files that `groups` need are sent to its workers."""
        from ..execute.cluster.client import Cluster

        with Cluster(address, launch, groups, self.listener.notice) as self._cluster:
            try:
                yield
            finally:
                self._cluster = None

    @property
    def host(self) -> Host:
        """This machine, for the work that only it can do, such as building a checkout."""
        assert self._host is not None, "this needs an on_this_machine block"
        return self._host

    @property
    def overlays(self) -> Overlays:
        """The installed requirements of sides and variants, on this machine."""
        from ..sides.releases.overlays import Overlays

        if self._overlays is None:
            limit_s = self._install_limit_s
            self._overlays = Overlays(self.host, self.progress, self._work_dir, limit_s)
        return self._overlays

    def with_overlays(self, groups: Sequence[Group]) -> Sequence[Group]:
        """Installs what the groups require. On a cluster, each worker does that for itself."""
        members = (member for group in groups for member in group.members)
        if self._cluster or not any(member.side.requirements for member in members):
            return groups
        return [self.overlays.for_group(group) for group in groups]

    @property
    def workers(self) -> dict[str, WorkerFacts]:
        """A description of each cluster worker that has been seen so far, by its address."""
        return dict(self._cluster.workers) if self._cluster else {}

    def build_of(self, member: Member) -> Build | None:
        """Returns the versions of Python and torch that the member would be measured with."""
        self._timesheet.enter(Stage.STARTING)
        self.listener.working_on([Activity(member.cell.id, Stage.STARTING)])
        if self._cluster:
            return self._cluster.build_of(member)
        if member.side.requirements:
            member = self.overlays.for_member(member)
        return self.host.find_build(member)

    def progress(self, subject: str, phase: Phase) -> None:
        """Notes what this process is working on from now on: a cell, or a source tree."""
        activity = Activity.of(subject, phase)
        self._timesheet.enter(activity.stage)
        self.listener.working_on([activity])

    def count_jobs(self, wanted: Jobs, groups: Sequence[Group]) -> int:
        """Returns how many of the groups to measure at once, and says so if it is not `wanted`.

        A command that has the option --jobs calls this, and passes the result to `measure`.
        """
        from ..execute.jobs.resources import find_resources, most_jobs

        self._may_suggest_jobs = wanted == 1
        if wanted == 1:
            return 1
        possible, reason = most_jobs(groups, find_resources(groups))
        if wanted != "auto" and wanted <= possible:
            return wanted
        if reason:
            change = "is" if wanted == "auto" else "is lowered to"
            self.listener.notice(f"--jobs {wanted} {change} {possible}, because {reason}")
        return possible

    def measure(self, groups: Sequence[Group], jobs: int = 1) -> Iterator[list[Measured]]:
        """Yields each group's results as it finishes. With jobs or a cluster, the order varies."""
        if self._cluster:
            return self._wait_for(self._cluster.measure(groups, self._show_work_of_others))
        groups = self.with_overlays(groups)
        return self._measure_in_jobs(groups, jobs) if jobs > 1 else self._measure_here(groups)

    def report_time(self) -> None:
        """Says where the wall time went, if anything was measured."""
        from ..reports.time_split import time_split_text

        if self._most_at_once:
            self.listener.notice(time_split_text(self._timesheet.seconds(), self._most_at_once))

    def _measure_here(self, groups: Sequence[Group]) -> Iterator[list[Measured]]:
        """Measures the groups one after another, in this process."""
        from ..execute.jobs.hint import idle_cores_hint, is_long
        from ..measure.group import measure_group

        started_at = self.host.now()
        for done, group in enumerate(groups, 1):
            self._most_at_once = max(self._most_at_once, 1)
            results = measure_group(group, self.host, self.progress)
            self._timesheet.enter(Stage.STARTING)
            yield results
            spent_s = self.host.now() - started_at
            if self._may_suggest_jobs and is_long(spent_s, done, len(groups) - done):
                self._may_suggest_jobs = False
                if hint := idle_cores_hint(groups[done:]):
                    self.listener.notice(hint)

    def _measure_in_jobs(self, groups: Sequence[Group], jobs: int) -> Iterator[list[Measured]]:
        """Measures groups side by side, and then one by one those that must run alone."""
        from ..execute.jobs.pool import Pool
        from ..execute.jobs.resources import find_resources
        from ..execute.jobs.schedule import Schedule

        schedule = Schedule(groups, jobs, find_resources(groups))
        pool = Pool(schedule, self._launch, self.listener.notice, self._show_work_of_others)
        self._pools.callback(pool.close)
        yield from self._wait_for(pool.measure())
        pool.close()
        yield from self._measure_here(schedule.alone)

    def _wait_for(self, finished: Iterator[GroupDone]) -> Iterator[list[Measured]]:
        """Yields the results of groups that other processes measure, and counts their time."""
        self._timesheet.enter(None)
        for done in finished:
            self._most_at_once = max(self._most_at_once, 1)
            self._timesheet.add_work_of_others(done.seconds)
            if done.results:
                yield done.results
        self._timesheet.enter(Stage.STARTING)

    def _show_work_of_others(self, activities: Sequence[Activity]) -> None:
        self._most_at_once = max(self._most_at_once, len(activities))
        self.listener.working_on(activities)
