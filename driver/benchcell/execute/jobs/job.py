"""The driver's handle on one job's process."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
from multiprocessing.connection import Connection

from ...processes.machine import cpus
from ...processes.machine.gpus import VISIBLE_GPUS
from ...processes.machine.launch_context import Launch
from ..executor import Method
from .schedule import Placement
from .worker import Event

# The import path goes in the arguments, because the job's children would inherit PYTHONPATH.
_START = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    f"from {__package__}.worker import main; main(*sys.argv[1:4])"
)
_EXIT_WAIT_S = 30.0


class Job:
    """A process that measures one group at a time, on the cores that each group is given."""

    def __init__(self, launch: Launch, placement: Placement, memory_share: int) -> None:
        """Starts a process that suits `placement`. `measure` gives it the group."""
        self._visible_gpu, self._fewest_cores = placement.visible_gpu, len(placement.cores)
        variables = {VISIBLE_GPUS: self._visible_gpu} if self._visible_gpu else {}
        self._socket, job_end = socket.socketpair()
        self._socket.setblocking(True)  # whatever default timeout a calling program has set
        job_end.setblocking(True)
        arguments = [str(job_end.fileno()), launch, str(memory_share)]
        import_path = map(os.path.abspath, sys.path)
        with job_end, cpus.running_on(placement.cpus):
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *arguments, *import_path],
                pass_fds=[job_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                env={**os.environ, **variables},
                start_new_session=True,  # Ctrl-C goes to the driver alone, which then ends the jobs
            )
        self._pipe = Connection(os.dup(self._socket.fileno()))

    def fileno(self) -> int:
        """Returns the descriptor that becomes readable when `receive` has something."""
        return self._pipe.fileno()

    def can_take(self, placement: Placement) -> bool:
        """Whether this job's templates suit the group.

        OpenMP counts the CPUs when it is loaded. If a team has more threads than that, they sleep
        where they would spin, which changes the times. So a job never takes a group with more
        threads than the cores that it had when one of its templates may have started.
        """
        threads = max(member.cell.workload.threads for member in placement.group.members)
        return placement.visible_gpu == self._visible_gpu and threads <= self._fewest_cores

    def move_to(self, placement: Placement) -> None:
        """Moves an idle job, with its keeper and its templates, to the placement's cores."""
        self._fewest_cores = min(self._fewest_cores, len(placement.cores))
        cpus.confine(self._process.pid, placement.cpus)

    def measure(self, placement: Placement, method: Method) -> None:
        """Starts on the group. Everything that it starts inherits the placement's cores."""
        self.move_to(placement)
        with contextlib.suppress(OSError):  # `receive` will show that the job has gone
            self._pipe.send((method, placement.group))

    def receive(self) -> Event | None:
        """Returns the job's next event, or None if its process has gone."""
        try:
            event: Event = self._pipe.recv()
        except (EOFError, OSError):
            return None
        return event

    def hang_up(self) -> None:
        """Makes the job end its processes and exit. It does not wait."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Ends the job, and waits until it has cleaned up."""
        self.hang_up()
        self._pipe.close()
        self._socket.close()
        try:
            self._process.wait(_EXIT_WAIT_S)
        except subprocess.TimeoutExpired:
            self._process.kill()  # its keeper finishes the cleaning
            self._process.wait()
