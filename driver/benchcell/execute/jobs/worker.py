"""The code that runs in a job's process: it measures the groups that the driver sends.

The driver sends a method and a group, and gets back notices (text), `Activity` and `GroupDone`.
When the driver's end of the pipe closes, for whatever reason, the job stops as a driver does on
SIGTERM. If the job itself is killed, its keeper cleans up.
"""

from __future__ import annotations

import contextlib
import os
import queue
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection

from ... import masking, signals
from ...cells import Group
from ...errors import InputError, Interrupted, MachineError
from ...measure.process_host import ProcessHost
from ...processes.machine import memory
from ...processes.machine.launch_context import Launch
from ...timesheet import Activity
from ..executor import GroupDone, Method, work_for_driver

# The driver may have to wake on another job's core to read progress, so it is sent only this often.
_REPORT_S = 0.5

Event = str | Activity | GroupDone


class _JobHost(ProcessHost):
    """A host that keeps to its share of the memory, so that jobs cannot exhaust it together."""

    def __init__(self, launch: Launch, notice: Callable[[str], None], memory_share: int) -> None:
        super().__init__(launch, notice)
        self._memory_share = memory_share

    def free_memory(self) -> int:
        # A rough count of the templates and waiting parents will do while they hold little.
        held = memory.held_by_descendants(os.getpid(), self._memory_share / 4)
        return min(super().free_memory(), max(self._memory_share - held, 0))


class _Worker:
    """The two threads of a job: one measures, and the other listens to the driver."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe, self._sending = pipe, threading.Lock()
        self._groups: queue.SimpleQueue[tuple[Method, Group]] = queue.SimpleQueue()
        self._activity: Activity | None = None

    def serve(self, launch: Launch, memory_share: int) -> None:
        """Measures groups until a signal interrupts it."""
        threading.Thread(target=self._listen, daemon=True).start()
        with _JobHost(launch, self._send, memory_share) as host:
            while True:
                for done in work_for_driver(*self._groups.get(), host, self._note):
                    self._activity = None
                    self._send(done)

    def _note(self, activity: Activity) -> None:
        self._activity = activity

    def _send(self, event: Event) -> None:
        with self._sending:
            self._pipe.send(event)

    def _listen(self) -> None:
        """Receives groups and sends progress. Stops the main thread once the driver has gone."""
        last_sent = None
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    if self._pipe.poll(_REPORT_S):
                        self._groups.put(self._pipe.recv())
                    elif (activity := self._activity) and activity != last_sent:
                        self._send(activity)
                        last_sent = activity
        finally:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main(pipe: str, launch: str, memory_share: str) -> None:
    """Runs a job. It ends quietly on an error that is not a bug.

    The driver then measures the group itself, and reports the error if it meets it too.
    """
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # in case the driver was started ignoring it
    with (
        masking.masked_errors(),  # a bug's traceback goes straight to stderr
        contextlib.suppress(Interrupted, InputError, MachineError, OSError),
        signals.raising(),
    ):
        _Worker(Connection(int(pipe))).serve(Launch(launch), int(memory_share))
