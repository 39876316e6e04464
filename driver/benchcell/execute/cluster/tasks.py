"""Runs a job's tasks on a cluster. Dask places them, and reruns those of a lost worker."""

from __future__ import annotations

import asyncio
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import InputError, MachineError
from ...timesheet import Activity
from . import events
from .connection import Connection
from .roster import Roster

_POLL_S = 1.0
_FIRST_FETCH_S = 10.0

ShowProgress = Callable[[Activity], None]


@dataclass(frozen=True)
class Task:
    """One call of a function of `worker`."""

    function: Callable[..., Any]  # takes the job's key, `argument` and any last argument
    argument: Any
    # Makes a result from `argument` if Dask gives up because the task kept losing its worker.
    # Without it, that ends the run.
    result_if_lost: Callable[[Any], Any] | None = None
    last_argument: Callable[[Any], Any] | None = None  # makes one from `argument`, as it starts


class TaskRunner:
    """Submits tasks as workers become free, and handles the workers' events while it waits."""

    def __init__(
        self, connection: Connection, roster: Roster, job_key: str, notice: Callable[[str], None]
    ) -> None:
        self._connection, self._roster = connection, roster
        self._job_key, self._notice = job_key, notice
        self._running: dict[Any, Task] = {}  # by Dask future
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()  # events and finished futures
        self._polled_at = time.monotonic()
        self._fetch_s = _FIRST_FETCH_S
        connection.client.subscribe_topic(events.TOPIC, self._receive_event)

    def run(self, tasks: Sequence[Task], progress: ShowProgress) -> Iterator[tuple[Task, Any]]:
        """Yields each task once, with its result, in the order in which they finish."""
        waiting = list(reversed(tasks))
        while waiting or self._running:
            self._submit_to_free_workers(waiting)
            future = self._next_finished(progress)
            if future is not None:
                task = self._running.pop(future)
                self._submit_to_free_workers(waiting)
                yield from self._fetch(future, task)

    def _receive_event(self, stamped: tuple[float, object]) -> None:
        """Queues an event. Dask calls this from its own thread."""
        _, data = stamped
        if event := events.decode(data, self._job_key):
            self._inbox.put(event)

    def _submit_to_free_workers(self, waiting: list[Task]) -> None:
        """Submits no more tasks than there are workers.

        A group that is queued on a busy worker cannot move to one that becomes free sooner.
        """
        while waiting and len(self._running) < max(1, len(self._roster.live)):
            self._submit(waiting.pop(), self._roster.live)

    def _submit(self, task: Task, preferred_workers: list[str]) -> None:
        # If workers are named, Dask picks the least busy one. Otherwise it may pick any that has
        # a free thread, but a worker measures one group at a time however many threads it has.
        placement: dict[str, Any] = {}
        if preferred_workers:
            placement = {"workers": preferred_workers, "allow_other_workers": True}
        arguments = [self._job_key, task.argument]
        if task.last_argument:
            arguments.append(task.last_argument(task.argument))
        with self._connection.reporting_loss():
            future = self._connection.client.submit(
                task.function, *arguments, pure=False, retries=2, **placement
            )
        self._watch(future, task)

    def _watch(self, future: Any, task: Task) -> None:
        self._running[future] = task
        future.add_done_callback(self._inbox.put)

    def _resubmit_stranded(self) -> None:
        """Resubmits the tasks whose named workers have all left.

        Dask does not offer such a task to a worker that joins later.
        """
        with self._connection.reporting_loss():
            states = self._connection.task_states(self._running)
            for future in list(self._running):
                if states[future.key] == "no-worker":
                    future.cancel()
                    self._submit(self._running.pop(future), preferred_workers=[])

    def _next_finished(self, progress: ShowProgress) -> Any:
        """Returns the future of a finished task, or None after an event or a short wait."""
        if time.monotonic() - self._polled_at > _POLL_S:
            self._roster.poll()
            if self._roster.live:
                self._resubmit_stranded()
            self._polled_at = time.monotonic()
        try:
            item = self._inbox.get(timeout=_POLL_S)
        except queue.Empty:
            return None
        match item:
            case events.Progress():
                progress(item.activity)
            case events.Notice():
                self._notice(item.text)
            case events.JobNeeded():
                self._roster.resend_job_to(item.address)
            case _ if item in self._running:  # a future that was cancelled is no longer in it
                return item
        return None

    def _fetch(self, future: Any, task: Task) -> list[tuple[Task, Any]]:
        """Returns the task with its result, or nothing if the result is not available yet.

        A result can be lost with its worker before it is fetched. Dask then runs the task again.
        """
        from distributed import KilledWorker

        with self._connection.reporting_loss():
            try:
                return [(task, future.result(timeout=self._fetch_s))]
            except (TimeoutError, asyncio.TimeoutError):  # two classes before Python 3.11
                self._fetch_s *= 2  # in case it is a large result on a slow network
                self._watch(future, task)
                return []
            except Exception as error:
                if future.status != "error":
                    raise
                if isinstance(error, KilledWorker) and task.result_if_lost:
                    return [(task, task.result_if_lost(task.argument))]
                if isinstance(error, InputError):
                    raise
                raise MachineError(f"benchcell failed on a worker: {error!r}") from None
