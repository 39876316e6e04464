"""The driver's side of a cluster. Dask places the groups, and runs again those of a lost worker."""

from __future__ import annotations

import contextlib
import logging
import queue
import re
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from benchcell_child.contract.messages import Build

from ..cells import Group, Member, Side
from ..errors import InputError, MachineError
from ..machine.environment import torch_variables
from ..measure.outcome import lost
from ..results.records import Measured
from ..results.run_info import WorkerFacts
from . import file_bundle, identity
from .job import TOPIC, Job, fingerprinted, travels

_CONNECT_S = 5.0
_ROLL_CALL_S = 1.0
_WITHOUT_WORKERS_S = 60.0  # for a nanny or a batch system to replace the last one
_ADDRESS = re.compile(r"((tcp|tls)://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):\d{1,5}")

Call = tuple[Callable[..., Any], Any]  # a function of `worker`, and its argument


class Cluster:
    def __init__(
        self, address: str, launch: str, groups: Sequence[Group], notice: Callable[[str], None]
    ) -> None:
        if not _ADDRESS.fullmatch(address):
            raise InputError(f"--cluster: {address!r} must be tcp://HOST:PORT or tls://HOST:PORT")
        try:
            import distributed
        except ImportError:
            raise InputError('--cluster needs Dask (pip install "dask[distributed]")') from None
        self._dask: Any = distributed
        self._address, self._notice = address, notice
        pythons = {m.side.python for group in groups for m in group.members if not m.skip}
        self._job = Job(
            f"benchcell-job-{uuid.uuid4().hex}",
            launch,
            sys.executable,
            tuple(sorted(pythons - {sys.executable})),
            {name: value for name, value in torch_variables().items() if travels(name, value)},
            file_bundle.pack(groups, notice),
        )
        self.workers: dict[str, WorkerFacts] = {}  # all that have been seen, by address
        self._unwelcomed: set[str] = set()
        self._live: list[str] = []
        self._called_at = self._manned_at = time.monotonic()
        self._inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._running: dict[Any, Call] = {}
        self._fetch_s = 10.0
        self._builds: dict[Side, Build | None] = {}
        self._identity = identity.probe()()
        self._said: set[str] = set()

    def __enter__(self) -> Cluster:
        with contextlib.ExitStack() as stack:
            # They print tracebacks of what is explained here.
            for logger in map(logging.getLogger, ("distributed", "distributed.client", "tornado")):
                stack.callback(logger.setLevel, logger.level)
                logger.setLevel(logging.CRITICAL + 1)
            self._client = self._connect()
            stack.callback(self._close)
            self._client.subscribe_topic(TOPIC, lambda event: self._inbox.put(event[1]))
            self._wait_for_a_worker()
            self._exits = stack.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    def _close(self) -> None:
        with contextlib.suppress(Exception):  # the scheduler may have gone
            self._client.close(timeout=_CONNECT_S)

    def _connect(self) -> Any:
        # One that failed to connect would wait, and print a traceback, as it is collected.
        client = type("Client", (self._dask.Client,), {"__del__": lambda self: None})
        try:
            return client(self._address, timeout=_CONNECT_S, set_as_default=False)
        except Exception as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise InputError(
                f"--cluster: cannot reach a Dask scheduler at {self._address} ({cause}); "
                "check the address that `dask scheduler` printed, and the TLS settings"
            ) from None

    def _wait_for_a_worker(self) -> None:
        deadline = time.monotonic() + _CONNECT_S
        while not self._client.nthreads():
            if time.monotonic() > deadline:
                raise InputError(
                    f"--cluster: the scheduler at {self._address} has no worker; "
                    f"start one with: dask worker {self._address}"
                )
            time.sleep(0.1)
        # Workers end the job when this task goes, as it does however the driver ends.
        self._token = self._client.submit(str, key=self._job.key)
        while not self._states([self._token])[self._job.key]:
            time.sleep(0.01)
        self._roll_call()

    def _roll_call(self) -> None:
        with self._reaching():
            present = list(self._client.nthreads())
            known = self.workers.keys() - self._unwelcomed
            self._unwelcomed.clear()
            if new := [address for address in present if address not in known]:
                self._welcome(new)
            if present:
                self._free_stranded()
        for address in set(self._live) - set(present):
            self._notice(f"worker {address} has gone; its group, if it had one, runs elsewhere")
        self._live = [address for address in present if address in self.workers]
        self._called_at = time.monotonic()
        if self._live:
            self._manned_at = self._called_at
        elif self._called_at - self._manned_at > _WITHOUT_WORKERS_S:
            raise MachineError(f"the cluster at {self._address} has no worker left")

    def _welcome(self, addresses: list[str]) -> None:
        from . import worker

        identities = self._on_each(addresses, identity.probe())
        for address, theirs in identities.items():
            if problem := identity.mismatch(self._identity, theirs):
                raise InputError(f"--cluster: worker {address} {problem}")
        for address, facts in self._on_each(list(identities), worker.receive, self._job).items():
            self.workers[address] = WorkerFacts(**facts)
            own = facts["environment"].items() - self._job.variables.items()
            if names := sorted(name for name, value in own if travels(name, value)):
                self._say_once(f"a worker sets {', '.join(names)}, and its cells run with that")

    def _on_each(self, addresses: list[str], *call: Any) -> dict[str, Any]:
        """The answers of those that are still there."""
        answers = self._client.run(*call, workers=addresses, on_error="return") if addresses else {}
        failed = {address: a for address, a in answers.items() if isinstance(a, Exception)}
        for address, error in failed.items():
            if isinstance(error, InputError):
                raise InputError(f"--cluster: worker {address} {error}")
            if not isinstance(error, OSError) or error.filename:  # else it was lost meanwhile
                raise MachineError(f"worker {address} cannot take the job: {error!r}")
        return {address: answer for address, answer in answers.items() if address not in failed}

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._notice(text)

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (InputError, MachineError):
            raise
        except Exception as error:
            if isinstance(error, (OSError, CancelledError)) or self._client.status != "running":
                raise MachineError(f"lost the Dask scheduler at {self._address}") from None
            raise

    def _submit(self, call: Call, guided: bool = True) -> None:
        # With workers named, Dask looks for the least busy one. Without, it may take any that has
        # a free thread, and a worker measures one group however many threads it has.
        named = (
            {"workers": self._live, "allow_other_workers": True} if guided and self._live else {}
        )
        function, argument = call
        with self._reaching():
            future = self._client.submit(
                function, self._job.key, argument, pure=False, retries=2, **named
            )
        self._await(future, call)

    def _await(self, future: Any, call: Call) -> None:
        self._running[future] = call
        future.add_done_callback(self._inbox.put)

    def _states(self, futures: Iterable[Any]) -> dict[str, str | None]:
        keys = [future.key for future in futures]
        return dict(self._client.sync(self._client.scheduler.get_task_status, keys=keys))

    def _free_stranded(self) -> None:
        """Once every worker that a task names has gone, Dask offers it to no new one."""
        states = self._states(self._running)
        for future in [one for one in self._running if states[one.key] == "no-worker"]:
            future.cancel()
            self._submit(self._running.pop(future), guided=False)

    def _next_done(self, progress: Callable[[str, str], None]) -> tuple[Any, Call] | None:
        """A finished task, or None after a short wait."""
        if time.monotonic() - self._called_at > _ROLL_CALL_S:
            self._roll_call()
        try:
            item = self._inbox.get(timeout=_ROLL_CALL_S)
        except queue.Empty:
            return None
        if not isinstance(item, dict):
            return (item, self._running.pop(item)) if item in self._running else None
        if item.get("job") == self._job.key:
            heeds: dict[str, Callable[..., None]] = {"progress": progress, "notice": self._say_once}
            heeds["new"] = self._unwelcomed.add
            heeds[item["kind"]](*item["words"])
        return None

    def _fetch(self, future: Any, call: Call) -> list[Any]:
        """The result, or nothing if it was lost with its worker: Dask then runs the task again."""
        with self._reaching():
            try:
                return [future.result(timeout=self._fetch_s)]
            except TimeoutError:
                self._fetch_s *= 2  # or it may be a large result on a slow network
                self._await(future, call)
                return []
            except Exception as error:
                if future.status != "error":
                    raise
                if isinstance(error, self._dask.KilledWorker) and isinstance(call[1], Group):
                    reason = "worker after worker was lost while it ran this cell's group"
                    return [[lost(member, reason) for member in call[1].members]]
                raise MachineError(f"benchcell failed on a worker: {error!r}") from None

    def _each(
        self, calls: Sequence[Call], progress: Callable[[str, str], None]
    ) -> Iterator[tuple[Any, Any]]:
        """Each call's argument and result, once, as they come."""
        waiting = list(reversed(calls))

        def top_up() -> None:
            # Only what the workers can start: a group that waited on one could not go to another.
            while waiting and len(self._running) < max(1, len(self._live)):
                self._submit(waiting.pop())

        while waiting or self._running:
            top_up()
            if done := self._next_done(progress):
                top_up()
                yield from ((done[1][1], result) for result in self._fetch(*done))

    def build_of(self, member: Member) -> Build | None:
        from . import worker

        if member.side not in self._builds:
            ((_, self._builds[member.side]),) = self._each(
                [(worker.build_of, member)], lambda *_: None
            )
        return self._builds[member.side]

    def measure(
        self, groups: Sequence[Group], progress: Callable[[str, str], None]
    ) -> Iterator[list[Measured]]:
        from . import worker

        for group, results in self._each([(worker.measure, group) for group in groups], progress):
            yield fingerprinted(group, results)
