"""The session, which owns the place where groups are measured: this machine, or a cluster.

Every command creates one, so this module imports the measuring code only when it is needed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from ..machine.launch_context import Launch
from ..timesheet import Activity, Stage, Timesheet

if TYPE_CHECKING:
    from benchcell_child.contract.messages import Build
    from benchcell_child.contract.outcomes import Phase

    from ..cells import Group, Member
    from ..cluster.client import Cluster
    from ..cluster.delegated import GroupDone
    from ..measure.runner import Host
    from ..results.records import Measured
    from ..results.run_info import WorkerFacts
    from .listener import Listener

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
        self._timesheet = Timesheet()
        self._most_at_once = 0  # of the groups that were being measured at the same time

    @contextlib.contextmanager
    def on_this_machine(self, launch: Launch) -> Iterator[None]:
        """Measures here, one group after another. Leaving the block ends every process."""
        with self._make_host(launch, self.listener.notice) as self._host:
            try:
                yield
            finally:
                self._host = None

    @contextlib.contextmanager
    def on_cluster(self, address: str, launch: Launch, groups: Sequence[Group]) -> Iterator[None]:
        """Measures on a Dask cluster. The files that `groups` need are sent to its workers."""
        from ..cluster.client import Cluster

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
    def workers(self) -> dict[str, WorkerFacts]:
        """A description of each cluster worker that has been seen so far, by its address."""
        return dict(self._cluster.workers) if self._cluster else {}

    def build_of(self, member: Member) -> Build | None:
        """Returns the versions of Python and torch that the member would be measured with."""
        self.listener.working_on([Activity(member.cell.id, Stage.STARTING)])
        if self._cluster:
            return self._cluster.build_of(member)
        return self.host.find_build(member)

    def progress(self, subject: str, phase: Phase) -> None:
        """Notes what this process is working on from now on: a cell, or a source tree."""
        activity = Activity.of(subject, phase)
        self._timesheet.enter(activity.stage)
        self.listener.working_on([activity])

    def measure(self, groups: Sequence[Group]) -> Iterator[list[Measured]]:
        """Yields each group's results as it finishes. On a cluster, that is in any order."""
        if self._cluster:
            yield from self._wait_for(self._cluster.measure(groups, self._show_work_of_others))
        else:
            yield from map(self._measure_here, groups)

    def report_time(self) -> None:
        """Says where the wall time went, if anything was measured."""
        from ..reports.time_split import time_split_text

        if self._most_at_once:
            self.listener.notice(time_split_text(self._timesheet.seconds(), self._most_at_once))

    def _measure_here(self, group: Group) -> list[Measured]:
        from ..measure.group import measure_group

        self._most_at_once = max(self._most_at_once, 1)
        results = measure_group(group, self.host, self.progress)
        self._timesheet.enter(Stage.STARTING)
        return results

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
