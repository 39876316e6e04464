"""What runs inside a Dask worker. It keeps a host, and so warm templates, for each job."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dask.config
from distributed import Reschedule, get_worker
from distributed.utils import sync

from benchcell_child.contract.messages import Build

from ..cells import Group, Member
from ..errors import InputError
from ..machine import description, environment
from ..machine.launch_context import Cancelled, LaunchContext
from ..measure import group as measuring
from ..measure.process_host import ProcessHost
from ..processes.scratch import remove_tree
from ..results.records import Measured, Status
from .job import TOPIC, Job, for_driver, on_worker

_WATCH_S = 0.5
_ARRIVAL_S = 30.0  # for the job, when a group has come first

_one_group = threading.Lock()  # a worker has a thread for each CPU, unless it is told otherwise
_arrived = threading.Condition()
_stays: dict[str, _Stay] = {}


def _own_variables() -> dict[str, str]:
    """Less what Dask's nanny adds. Its MALLOC_TRIM_THRESHOLD_ would change the times."""
    added = dask.config.get("distributed.nanny.pre-spawn-environ", {})
    dasks = {(name, str(value)) for name, value in added.items()} | {("PYTHONHASHSEED", "6640")}
    return {name: value for name, value in os.environ.items() if (name, value) not in dasks}


class _Stay:
    """A job's time on this worker. It ends when the driver or the worker goes."""

    def __init__(self, job: Job, worker: Any) -> None:
        self.job, self._worker = job, worker
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="job-", dir=worker.local_directory))
        job.luggage.unpack(self.root)
        self.variables = {**_own_variables(), **job.variables}
        self.over = threading.Event()
        self.progress: tuple[str, str] | None = None
        self._host: ProcessHost | None = None
        threading.Thread(target=self._watch, name=job.key, daemon=True).start()

    def host(self) -> ProcessHost:
        if self._host is None:
            here = LaunchContext(Path(self.root + self.job.luggage.cwd), self.variables, self.over)
            host = ProcessHost(self.job.launch, lambda text: self._tell("notice", text), here)
            self._host = host.__enter__()
        return self._host

    def _tell(self, kind: str, *words: str) -> None:
        self._worker.log_event(TOPIC, {"job": self.job.key, "kind": kind, "words": words})

    def worker_is_leaving(self) -> bool:
        return self._worker.status.name not in ("running", "paused")

    def _driver_has_gone(self) -> bool:
        worker, key = self._worker, self.job.key
        with contextlib.suppress(Exception):  # a worker that has lost its scheduler closes
            ask = worker.scheduler.get_task_status
            return sync(worker.loop, ask, keys=[key], callback_timeout=5)[key] is None
        return False

    def _watch(self) -> None:
        told = None
        while not self.worker_is_leaving() and not self._driver_has_gone():
            if (progress := self.progress) and progress != told:
                self._tell("progress", *(told := progress))
            self.over.wait(_WATCH_S)
        self.over.set()
        if self._host:
            self._host.interrupt()
        with _one_group:
            if self._host:
                self._host.__exit__()
            remove_tree(Path(self.root))
            del _stays[self.job.key]


def receive(job: Job, dask_worker: Any) -> dict[str, Any]:
    """Returns what run.json says of this worker."""
    needed = [*job.other_pythons, *(path for path, must in job.luggage.left.items() if must)]
    if absent := [path for path in needed if not os.path.exists(path)]:
        raise InputError(f"has no {absent[0]}, which does not travel; put it there on every worker")
    with _arrived:
        if job.key not in _stays:
            _stays[job.key] = _Stay(job, dask_worker)
        _arrived.notify_all()
        variables = environment.torch_variables(_stays[job.key].variables)
    return {"machine": description.hardware(), "environment": variables}


@contextlib.contextmanager
def _turn(key: str) -> Iterator[_Stay]:
    """Work that is cut short must not be recorded, so it goes back to the scheduler."""
    if key not in _stays:  # it is new, or has restarted at an address that the driver knows
        worker = get_worker()
        worker.log_event(TOPIC, {"job": key, "kind": "new", "words": [worker.address]})
    with _arrived:
        stay = _arrived.wait_for(lambda: _stays.get(key), _ARRIVAL_S)
    with _one_group:
        if stay is None or stay.over.is_set():
            raise Reschedule
        try:
            yield stay
        except Cancelled:
            raise Reschedule from None
        if stay.over.is_set() or stay.worker_is_leaving():
            raise Reschedule


def measure(key: str, group: Group) -> list[Measured]:
    with _turn(key) as stay:

        def progress(cell_id: str, phase: str) -> None:
            stay.progress = cell_id, phase

        host = stay.host()
        members = tuple(on_worker(member, stay.job, stay.root) for member in group.members)
        with host.cpus.reserve(members[0].cell.workload.device):
            group = dataclasses.replace(group, members=members)
            results = measuring.measure_group(group, host, progress)
        if any(result.record.status is Status.CRASHED for result in results):
            stay.over.wait(_WATCH_S)  # Slurm ends a job by signalling children and worker alike
    return [for_driver(result, stay.root) for result in results]


def build_of(key: str, member: Member) -> Build | None:
    with _turn(key) as stay:
        return stay.host().find_build(on_worker(member, stay.job, stay.root))
