"""The driver's task loop, against a scripted Dask client."""

import asyncio
from types import SimpleNamespace

from benchcell.execute.cluster import events, tasks
from benchcell.execute.cluster.connection import Connection
from benchcell.timesheet import Activity, Stage


class Future:
    """A finished task. Fetching its result raises each of `errors` first."""

    status = "finished"

    def __init__(self, errors=()):
        self.errors, self.timeouts = list(errors), []

    def add_done_callback(self, callback):
        callback(self)

    def result(self, timeout):
        self.timeouts.append(timeout)
        if self.errors:
            raise self.errors.pop()
        return "the result"


def run_one_task(monkeypatch, future, logged=()):
    """Returns the results, and everything that the events in `logged` led to."""
    monkeypatch.setattr(tasks, "_POLL_S", 3600)
    handlers, handled = [], []

    def submit(*arguments, **options):
        for data in logged:
            handlers[0]((0.0, data))
        return future

    client = SimpleNamespace(
        status="running", submit=submit, subscribe_topic=lambda _, handler: handlers.append(handler)
    )
    roster = SimpleNamespace(live=["worker"], resend_job_to=handled.append)
    runner = tasks.TaskRunner(Connection("scheduler", client), roster, "job", handled.append)
    finished = runner.run([tasks.Task(print, None)], handled.append)
    return [result for _, result in finished], handled


def test_a_slow_fetch_is_tried_again_where_asyncio_has_its_own_timeout_error(monkeypatch):
    class TimeoutErrorOfPython310(Exception):
        pass

    monkeypatch.setattr(asyncio, "TimeoutError", TimeoutErrorOfPython310)
    future = Future([TimeoutErrorOfPython310()])
    results, _ = run_one_task(monkeypatch, future)
    assert (results, future.timeouts) == (["the result"], [10, 20])


def test_only_the_events_of_this_job_are_handled(monkeypatch):
    building = Activity("net/-/eager", Stage.BUILDING)
    sent = [
        events.Progress("job", building),
        events.Notice("another job", "not for this driver"),
        events.Notice("job", "a notice"),
        events.JobNeeded("job", "new worker"),
    ]
    from_another_version = {"job": "old job", "kind": "notice", "words": ["text"]}
    _, handled = run_one_task(
        monkeypatch, Future(), [from_another_version, *map(events.encode, sent)]
    )
    assert handled == [building, "a notice", "new worker"]
