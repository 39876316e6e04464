"""Measures groups on a Dask cluster. This is the class that the rest of the driver uses."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence

from benchcell_child.contract.messages import Build

from ...cells import Group, Member, Side
from ...measure.outcome import lost
from ...notices import without_repeats
from ...processes.machine.launch_context import Launch
from ...results.run_info import WorkerFacts
from ...timesheet import Activity
from .connection import Connection, check_usable, connect
from .delegated import GroupDone, ShowWork
from .job import job_for
from .roster import Roster
from .tasks import Task, TaskRunner
from .translation import with_driver_fingerprints


class Cluster:
    """One job on a cluster. Entering connects and sends the job, and leaving ends it."""

    def __init__(
        self, address: str, launch: Launch, groups: Sequence[Group], notice: Callable[[str], None]
    ) -> None:
        check_usable(address)
        self._address = address
        self._notice_once = without_repeats(notice)  # several workers may give the same notice
        self._job = job_for(groups, launch, notice)
        self._builds: dict[Side, Build | None] = {}

    def __enter__(self) -> Cluster:
        with contextlib.ExitStack() as stack:
            connection = stack.enter_context(connect(self._address))
            self._roster = Roster(connection, self._job, self._notice_once)
            self._tasks = TaskRunner(connection, self._roster, self._job.key, self._notice_once)
            connection.wait_for_a_worker()
            self._announce_driver(connection)
            self._roster.poll()
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exit_stack.close()

    @property
    def workers(self) -> dict[str, WorkerFacts]:
        """Every worker that has received the job, by address."""
        return self._roster.facts

    def build_of(self, member: Member) -> Build | None:
        """Asks a worker which versions of Python and torch a member would run with."""
        from . import worker

        if member.side not in self._builds:
            task = Task(worker.build_of, member)
            for _, build in self._tasks.run([task], lambda activity: None):
                self._builds[member.side] = build
        return self._builds[member.side]

    def measure(self, groups: Sequence[Group], show: ShowWork) -> Iterator[GroupDone]:
        """Yields each group's results, in the order in which the groups finish."""
        from . import worker

        tasks = [Task(worker.measure, group, _lost_results) for group in groups]
        unfinished = {member.cell.id: task for task in tasks for member in task.argument.members}
        activities: dict[int, Activity] = {}  # by the identity of the task

        def progress(activity: Activity) -> None:
            if task := unfinished.get(activity.subject):  # an event can arrive after the result
                activities[id(task)] = activity
                show(list(activities.values()))

        for task, done in self._tasks.run(tasks, progress):
            yield GroupDone(with_driver_fingerprints(task.argument, done.results), done.seconds)
            for member in task.argument.members:
                del unfinished[member.cell.id]
            activities.pop(id(task), None)
            show(list(activities.values()))

    def _announce_driver(self, connection: Connection) -> None:
        """Submits an empty task under the job's key, and waits until the scheduler has it.

        The scheduler forgets that task when this client disconnects, however the driver ends.
        Workers watch it, and clean up when it is gone.
        """
        self._announcement = connection.client.submit(str, key=self._job.key)
        while not connection.task_states([self._announcement])[self._job.key]:
            time.sleep(0.01)


def _lost_results(group: Group) -> GroupDone:
    reason = "every worker that tried to run this cell's group was lost"
    return GroupDone([lost(member, reason) for member in group.members])
