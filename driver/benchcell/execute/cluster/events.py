"""The events that workers send to the driver, through the Dask scheduler's event log."""

from __future__ import annotations

import msgspec

from ...timesheet import Activity

TOPIC = "benchcell"


class _Event(msgspec.Struct, frozen=True, tag=True):
    """The base of all events. An event is sent with its class name as a tag."""

    job: str  # the key of the job, because all drivers on a cluster share the topic


class Progress(_Event, frozen=True):
    """A worker has moved on to another cell or phase."""

    activity: Activity


class Notice(_Event, frozen=True):
    """A message for the user."""

    text: str


class JobNeeded(_Event, frozen=True):
    """A worker was given a group but does not have the job, because it is new or has restarted."""

    address: str


Event = Progress | Notice | JobNeeded


def encode(event: Event) -> object:
    """Returns an event as plain data, which is all that Dask's event log can carry."""
    return msgspec.to_builtins(event)


def decode(data: object, job: str) -> Event | None:
    """Returns an event of this job, or None for one of any other job."""
    try:
        event: Event = msgspec.convert(data, Event)
    except msgspec.ValidationError:
        return None  # it belongs to a job of another version of benchcell
    return event if event.job == job else None
