"""Measures groups on a Dask cluster. This is the class that the rest of the driver uses."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence

from benchcell_child.contract.messages import Build
from benchcell_child.contract.outcomes import Phase

from ...cells import Group, Member, Side
from ...measure.outcome import lost
from ...results.run_info import WorkerFacts
from ...timesheet import Activity
from ..executor import GroupDone, MethodNow, always_whole
from ..session import Session
from .connection import Connection, check_usable, connect
from .job import job_for
from .roster import Roster
from .tasks import Task, TaskRunner


class Dask:
    """The executor for --cluster. Entering connects and sends the job, and leaving ends it."""

    def __init__(self, session: Session, address: str, groups: Sequence[Group]) -> None:
        check_usable(address)
        self._session, self._address = session, address
        self._notice_once = session.notice_once  # several workers may give the same notice
        self._job = job_for(groups, session.launch, self._notice_once)
        self._builds: dict[Side, Build | None] = {}

    def __enter__(self) -> Dask:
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
    def at_once(self) -> int:
        return max(len(self._roster.live), 1)

    @property
    def workers(self) -> dict[str, WorkerFacts]:
        """Every worker that has received the job, by address."""
        return self._roster.facts

    def build_of(self, member: Member) -> Build | None:
        """Asks a worker which versions of Python and torch a member would run with."""
        from . import worker

        if member.side not in self._builds:
            self._session.progress(member.cell.id, Phase.START)
            task = Task(worker.build_of, member)
            for _, build in self._tasks.run([task], lambda activity: None):
                self._builds[member.side] = build
        return self._builds[member.side]

    def submit(
        self, groups: Sequence[Group], method_now: MethodNow = always_whole
    ) -> Iterator[GroupDone]:
        return self._session.wait_for(self._measure(groups, method_now))

    def _measure(self, groups: Sequence[Group], method_now: MethodNow) -> Iterator[GroupDone]:
        from . import worker

        show = self._session.show_work_of_others
        tasks = [Task(worker.measure, group, _lost_results, method_now) for group in groups]
        unfinished = {member.cell.id: task for task in tasks for member in task.argument.members}
        activities: dict[int, Activity] = {}  # by the identity of the task

        def progress(activity: Activity) -> None:
            if task := unfinished.get(activity.subject):  # an event can arrive after the result
                activities[id(task)] = activity
                show(list(activities.values()))

        for task, done in self._tasks.run(tasks, progress):
            yield done
            for member in task.argument.members:
                unfinished.pop(member.cell.id, None)  # the sides of a pair have one id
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
