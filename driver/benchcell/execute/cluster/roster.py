"""Keeps track of a cluster's workers, and sends the job to each one that joins."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ...errors import InputError, MachineError
from ...results.run_info import WorkerFacts
from .connection import CONNECTION_ERRORS, Connection
from .job import Job, is_portable

_WITHOUT_WORKERS_S = 60.0  # how long Dask or a batch system gets to replace the last worker


class Roster:
    """The workers that have received the job."""

    def __init__(self, connection: Connection, job: Job, notice: Callable[[str], None]) -> None:
        self.facts: dict[str, WorkerFacts] = {}  # of every worker so far, by address
        self.live: list[str] = []  # the addresses of those that are still there
        self._connection, self._job, self._notice = connection, job, notice
        self._needs_job: set[str] = set()
        self._last_worker_seen = time.monotonic()
        self._identity = _make_probe()()

    def resend_job_to(self, address: str) -> None:
        """Makes the next poll send the job again, to a worker that restarted at a known address."""
        self._needs_job.add(address)

    def poll(self) -> None:
        """Sends the job to new workers, and tells the user about those that have left."""
        with self._connection.reporting_loss():
            present = self._connection.worker_addresses()
            have_job = self.facts.keys() - self._needs_job
            self._needs_job.clear()
            if new := [address for address in present if address not in have_job]:
                self._send_job(new)
        for address in set(self.live) - set(present):
            self._notice(f"worker {address} has gone; its group, if it had one, runs elsewhere")
        self.live = [address for address in present if address in self.facts]
        if self.live:
            self._last_worker_seen = time.monotonic()
        elif time.monotonic() - self._last_worker_seen > _WITHOUT_WORKERS_S:
            raise MachineError(f"the cluster at {self._connection.address} has no worker left")

    def _send_job(self, addresses: list[str]) -> None:
        """Checks that each worker has this same benchcell, and then sends it the job."""
        from . import worker

        identities = self._call_on(addresses, _make_probe())
        for address, worker_identity in identities.items():
            if problem := _mismatch(self._identity, worker_identity):
                raise InputError(f"--cluster: worker {address} {problem}")
        for address, facts in self._call_on(list(identities), worker.receive, self._job).items():
            self.facts[address] = facts
            extra = facts.environment.items() - self._job.variables.items()
            if names := sorted(name for name, value in extra if is_portable(name, value)):
                self._notice(f"a worker sets {', '.join(names)}, and its cells run with that")

    def _call_on(
        self, addresses: list[str], function: Callable[..., Any], *arguments: object
    ) -> dict[str, Any]:
        """Calls a function on some workers. Returns the answers of those that are still there."""
        if not addresses:
            return {}
        client, answers = self._connection.client, {}
        replies = client.run(function, *arguments, workers=addresses, on_error="return")
        for address, reply in replies.items():
            if isinstance(reply, InputError):
                raise InputError(f"--cluster: worker {address} {reply}")
            if isinstance(reply, CONNECTION_ERRORS) and not getattr(reply, "filename", None):
                continue  # the worker left during the call
            if isinstance(reply, Exception):
                raise MachineError(f"worker {address} cannot take the job: {reply!r}")
            answers[address] = reply
        return answers


def _make_probe() -> Callable[[], tuple[str, str] | None]:
    """Returns a function that gives the installed benchcell's version and a digest of its code.

    It is a nested function so that Dask sends its code and not its name. It therefore also runs on
    a worker that has another benchcell, or none.
    """

    def version_and_digest() -> tuple[str, str] | None:
        import importlib

        try:
            package, version = map(importlib.import_module, ("benchcell", "benchcell.version"))
        except ImportError:
            return None
        return package.__version__, getattr(version, "code_digest", lambda: "unknown")()

    return version_and_digest


def _mismatch(ours: tuple[str, str] | None, theirs: tuple[str, str] | None) -> str | None:
    """Completes the sentence "worker ADDRESS ...", or returns None if the two probes agree."""
    assert ours is not None
    if theirs is None:
        return f"has no benchcell; install version {ours[0]} in its environment"
    if tuple(theirs) == ours:
        return None
    return (
        f"has benchcell version {theirs[0]} (code {theirs[1]}), and this is {ours[0]} "
        f"(code {ours[1]}); install the same one everywhere, and restart the workers"
    )
