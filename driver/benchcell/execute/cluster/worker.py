"""The code that runs inside a Dask worker.

A worker keeps one session for each job, so that the job's groups share warm template processes.
"""

from __future__ import annotations

import contextlib
import os
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.config
from distributed import Reschedule, get_worker
from distributed.utils import sync

from benchcell_child.contract.messages import Build
from benchcell_child.contract.outcomes import Phase

from ... import masking
from ...cells import Group, Member
from ...errors import InputError
from ...measure.process_host import ProcessHost
from ...processes.machine import description, environment
from ...processes.machine.launch_context import Cancelled, LaunchContext
from ...processes.scratch import remove_tree
from ...results.records import Status
from ...results.run_info import WorkerFacts
from ...sides.releases.overlays import Overlays
from ...sides.revisions.checkouts import Untestable
from ...timesheet import Activity
from ..executor import GroupDone, Method, work_for_driver
from . import events
from .job import Job
from .translation import for_driver, on_worker, with_outside_imports

_WATCH_S = 0.5
_WAIT_FOR_JOB_S = 30.0  # when a group arrives before its job

# Dask gives a worker a thread for each CPU by default, but only one group may run at a time.
_measuring = threading.Lock()
_job_arrived = threading.Condition()
_sessions: dict[str, WorkerSession] = {}  # by the job's key


def _worker_variables() -> dict[str, str]:
    """Returns this worker's environment, without the variables that Dask's nanny adds.

    One of those, MALLOC_TRIM_THRESHOLD_, would change the times.
    """
    configured = dask.config.get("distributed.nanny.pre-spawn-environ", {})
    added = {(name, str(value)) for name, value in configured.items()}
    added.add(("PYTHONHASHSEED", "6640"))  # fixed in the nanny's code
    return {name: value for name, value in os.environ.items() if (name, value) not in added}


def _send(worker: Any, event: events.Event) -> None:
    worker.log_event(events.TOPIC, events.encode(event))


class WorkerSession:
    """One job's files and processes on this worker. It ends when the driver or the worker does."""

    def __init__(self, job: Job, worker: Any) -> None:
        self.job, self._worker = job, worker
        self.root = os.path.realpath(tempfile.mkdtemp(prefix="job-", dir=worker.local_directory))
        job.bundle.unpack(self.root)
        self.variables = {**_worker_variables(), **job.variables}
        masking.note_variables(self.variables.items())
        self.ended = threading.Event()
        self._progress: events.Progress | None = None
        self._host: ProcessHost | None = None
        self._overlays: Overlays | None = None
        threading.Thread(target=self._watch, name=job.key, daemon=True).start()

    def host(self) -> ProcessHost:
        """Returns the host that starts this job's children, and creates it on first use."""
        if self._host is None:
            folder = Path(self.root + self.job.bundle.cwd)
            context = LaunchContext(folder, self.variables, self.ended)
            self._host = ProcessHost(self.job.launch, self._send_notice, context).__enter__()
        return self._host

    def runnable(self, member: Member) -> Member:
        """Returns a member with this worker's paths, and with its requirements installed here."""
        if self._overlays is None:
            cwd = Path(self.root + self.job.bundle.cwd)
            self._overlays = Overlays(self.host(), self._enter, cwd=cwd, variables=self.variables)
        try:
            return self._overlays.for_member(on_worker(member, self.job, self.root))
        except InputError as error:  # the plain classes are those that Dask can send
            kind = Untestable if isinstance(error, Untestable) else InputError
            raise kind(f"worker {self._worker.address}: {error}") from None

    def _enter(self, subject: str, phase: Phase) -> None:
        self.set_progress(Activity.of(subject, phase))

    def set_progress(self, activity: Activity) -> None:
        """Notes the current cell. The watching thread sends it, at most twice a second."""
        self._progress = events.Progress(self.job.key, activity)

    def worker_is_leaving(self) -> bool:
        """Whether Dask is shutting this worker down."""
        return self._worker.status.name not in ("running", "paused")

    def _send_notice(self, text: str) -> None:
        _send(self._worker, events.Notice(self.job.key, masking.masked(text)))

    def _driver_has_gone(self) -> bool:
        """Whether the scheduler has forgotten the task that the driver holds."""
        worker, key = self._worker, self.job.key
        with contextlib.suppress(Exception):  # a worker that loses its scheduler closes by itself
            get_status = worker.scheduler.get_task_status
            return sync(worker.loop, get_status, keys=[key], callback_timeout=5)[key] is None
        return False

    def _watch(self) -> None:
        """Sends progress until the driver or the worker leaves, and then cleans up."""
        last_sent = None
        while not self.worker_is_leaving() and not self._driver_has_gone():
            progress = self._progress
            if progress is not None and progress != last_sent:
                _send(self._worker, progress)
                last_sent = progress
            self.ended.wait(_WATCH_S)
        self.ended.set()
        if self._host:
            self._host.interrupt()
        with _measuring:
            if self._host:
                self._host.__exit__()
            remove_tree(Path(self.root))
            del _sessions[self.job.key]


def receive(job: Job, dask_worker: Any) -> WorkerFacts:
    """Starts a session for a job. Dask fills in `dask_worker`, because of that name."""
    too_large = [path for path, required in job.bundle.too_large.items() if required]
    for path in (*job.other_pythons, *too_large):
        if not os.path.exists(path):
            raise InputError(
                f"has no {path}, which is not sent to the workers; put it there on every worker"
            )
    with _job_arrived:
        if job.key not in _sessions:
            _sessions[job.key] = WorkerSession(job, dask_worker)
        _job_arrived.notify_all()
        variables = environment.torch_variables(_sessions[job.key].variables)
    return masking.masked_data(WorkerFacts(description.hardware(), variables))


@contextlib.contextmanager
def _exclusive_session(key: str) -> Iterator[WorkerSession]:
    """Waits for a job's session, and for sole use of this worker.

    Work that is interrupted must not be recorded, so its task goes back to the scheduler.
    """
    if key not in _sessions:
        worker = get_worker()
        _send(worker, events.JobNeeded(key, worker.address))
    with _job_arrived:
        session = _job_arrived.wait_for(lambda: _sessions.get(key), _WAIT_FOR_JOB_S)
    with _measuring, masking.masked_errors():
        if session is None or session.ended.is_set():
            raise Reschedule
        try:
            yield session
        except Cancelled:
            raise Reschedule from None
        if session.ended.is_set() or session.worker_is_leaving():
            raise Reschedule


def measure(key: str, group: Group, method: Method) -> GroupDone:
    """Measures one group of the job with this key. Partial results are not sent."""
    with _exclusive_session(key) as session:
        host = session.host()
        group = group.with_each(session.runnable)
        *_, done = work_for_driver(method, group, host, session.set_progress)
        if any(result.record.status is Status.CRASHED for result in done.results):
            # Slurm ends a job by signalling the children and the worker together. Wait briefly to
            # see whether this worker is ending too, in which case the cell is not to blame.
            session.ended.wait(_WATCH_S)
        results = [with_outside_imports(one, session.job, session.root) for one in done.results]
    return replace(done, results=[for_driver(one, session.root) for one in results])


def build_of(key: str, member: Member) -> Build | None:
    """Returns the versions of Python and torch that a member runs with on this worker."""
    with _exclusive_session(key) as session:
        return session.host().find_build(session.runnable(member))
