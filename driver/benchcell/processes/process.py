"""The driver's handle on one template or child."""

from __future__ import annotations

import contextlib
import math
import os
import select
import signal
import socket
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from benchcell_child.contract.channel import Channel, ProtocolError
from benchcell_child.contract.codec import Message
from benchcell_child.contract.messages import Failed, MemoryUsed, PhaseStarted, VariablesSet
from benchcell_child.contract.outcomes import Phase, Status
from benchcell_child.contract.preloading import ImportsSeen

from .. import masking
from .faults import Fault
from .keeper_link import KeeperLink, Reply
from .keeper_messages import DumpStack, Freeze, Thaw
from .log import Log
from .machine import memory

POLL_S = 0.05  # longer than a usual turn, so that the driver sleeps through it
_LONGEST_GAP_S = 0.25  # a longer gap between polls means that the driver was stopped
_STACK_DUMP_S = 0.3  # the time that a process gets to print its stack
_EXIT_WAIT_S = 3.0  # the time that a process gets to exit after it has closed its pipe
_MAX_DRAIN_READS = 2000  # a grandchild could keep printing for ever
_FAILURES = (Status.SKIPPED, Status.ERROR, Status.OOM)  # what a child may report about itself


class Watcher(Protocol):
    """Is told what a process does while the driver waits for it. Each method may raise Fault."""

    def phase_started(self, phase: Phase) -> None: ...

    def memory_reported(self, peak_bytes: int) -> None: ...

    def imports_seen(self, seen: ImportsSeen) -> None: ...

    def still_waiting(self) -> None:
        """Called about every POLL_S seconds."""


class Process:
    """Sends requests to a process and waits for its replies. If none comes, it finds out why."""

    def __init__(
        self, keeper: KeeperLink, check_machine: Callable[[str], None], working: set[Process]
    ) -> None:
        """`check_machine` gets the text of a failure, and raises if the machine is its cause.

        `working` is shared, and holds the processes that owe a reply. Waiting for one reads the
        output of all, because a full pipe would stall another and add to its compile time.
        """
        self._keeper, self._check_machine, self._working = keeper, check_machine, working
        self.token = next(keeper.tokens)
        self.pid = 0
        driver_end, child_end = socket.socketpair()
        self._channel = Channel(driver_end)
        self._output, output_writer = os.pipe()
        os.set_blocking(self._output, False)
        # The process's own ends of its pipe and its log. Whoever starts it passes these on.
        self.child_fds = [child_end.detach(), output_writer]
        self.log = Log()
        self.phase = Phase.START
        self._watcher: Watcher | None = None
        self._limit_s = float("inf")
        self.spent_s = self._polled_at = self._watched_at = 0.0
        self._frozen = False
        self._oom_kills = 0

    def started(self, pid: int) -> None:
        """Records the pid, once the process exists and has its ends of the pipes."""
        self.pid = pid
        self._oom_kills = memory.kernel_oom_kills()
        self._close_child_fds()

    def start_job(self, limit_s: float, watcher: Watcher | None = None) -> None:
        """Gives the process this much running time, counted from now."""
        self.spent_s, self._limit_s, self._watcher = 0.0, limit_s, watcher

    def _close_child_fds(self) -> None:
        while self.child_fds:
            os.close(self.child_fds.pop())

    @property
    def alive(self) -> bool:
        """Whether an idle process is still there."""
        if self._channel.socket.fileno() < 0:  # it went with its keeper
            return False
        poll = select.poll()
        # An idle process sends nothing, so a readable pipe means that it has closed.
        poll.register(self._channel.socket, select.POLLIN)
        return self.token not in self._keeper.exit_codes and not poll.poll(0)

    def freeze(self) -> None:
        """Stops the process until the next `ask`."""
        self._frozen = True
        self._keeper.tell(Freeze(self.token))

    def enter(self, phase: Phase) -> None:
        """Records that the process is in a new phase."""
        if phase is not self.phase:
            self.phase = phase
            if self._watcher:
                self._watcher.phase_started(phase)

    def tell(self, request: Message, fds: Sequence[int] = ()) -> None:
        """Sends a request without waiting for a reply."""
        self._polled_at = self._watched_at = time.monotonic()
        self._working.add(self)
        with contextlib.suppress(ConnectionError):  # waiting for the reply will find out why
            self._channel.send(request, fds=fds)

    def ask(self, request: Message, expected: type[Reply], fds: Sequence[int] = ()) -> Reply:
        """Sends a request, thaws the process, and waits. Raises Fault if no reply comes."""
        self.tell(request, fds)
        if self._frozen:
            self._frozen = False
            self._keeper.tell(Thaw(self.token))
        return self.receive(expected)

    def receive(self, expected: type[Reply]) -> Reply:
        """Waits for the reply to a request that has been sent. Raises Fault if none comes."""
        reply = self.receive_within(math.inf, expected)
        assert reply is not None
        return reply

    def receive_within(self, seconds: float, expected: type[Reply]) -> Reply | None:
        """Returns None if the process is still working. Its time runs on until the next call."""
        deadline = time.monotonic() + seconds
        try:
            while (message := self._next_message(deadline)) and not isinstance(message, expected):
                self._handle(message)
        except ProtocolError as error:
            raise Fault(Status.CRASHED, f"the child sent {error}", self.phase) from None
        except Fault as fault:
            if fault.status in (Status.ERROR, Status.CRASHED):
                self._check_machine(f"{fault.reason}\n{self.log.text()}")
            raise
        if not isinstance(message, expected):
            return None
        self._working.discard(self)
        return message

    def wait(self, limit_s: float, each_second: Callable[[], None]) -> int | None:
        """Waits until the process exits, and returns its exit code, or None after `limit_s`."""
        last_poll = time.monotonic()
        while self.token not in self._keeper.exit_codes:
            if self.spent_s > limit_s:
                return None
            self._poll(POLL_S)
            now, whole_seconds = time.monotonic(), int(self.spent_s)
            self.spent_s += min(now - last_poll, _LONGEST_GAP_S)
            last_poll = now
            if int(self.spent_s) > whole_seconds:
                each_second()
        return self._keeper.exit_codes[self.token]

    def _handle(self, message: Message) -> None:
        """Deals with a message that came before the expected reply."""
        if isinstance(message, MemoryUsed) and self._watcher:
            self._watcher.memory_reported(message.peak_bytes)
        elif isinstance(message, ImportsSeen) and self._watcher:
            self._watcher.imports_seen(message)
        elif isinstance(message, VariablesSet):
            masking.note_variables(message.values.items())
        elif isinstance(message, PhaseStarted):
            self.enter(message.phase)
        elif isinstance(message, Failed) and message.status in _FAILURES:
            raise Fault(phase=self.phase, **vars(message))
        else:
            raise ProtocolError(f"a message out of turn: {str(message)[:60]}")

    def _next_message(self, deadline: float) -> Message | None:
        """Waits for a message. Raises Fault if the process dies or runs out of time first."""
        while not self._channel.inbox:
            if self._channel.ended or self.token in self._keeper.exit_codes:
                self._drain()
                if not self._channel.inbox:
                    raise self._death_fault()
                break
            if self.spent_s > self._limit_s:
                raise self._timeout_fault()
            if (left_s := deadline - time.monotonic()) <= 0:
                return None
            self._poll(min(POLL_S, left_s))
            now = time.monotonic()
            self.spent_s += min(now - self._polled_at, _LONGEST_GAP_S)
            self._polled_at = now
            if self._watcher and now - self._watched_at >= POLL_S:
                self._watched_at = now
                self._watcher.still_waiting()
        return self._channel.inbox.popleft()

    def _poll(self, seconds: float) -> bool:
        """Waits up to `seconds` for a message, output or an exit. Returns whether any came."""
        readers = {self._keeper.channel.socket.fileno(): self._keeper.listen}
        for process in (self, *self._working):
            if process._output >= 0:
                readers[process._output] = process._read_output
        if not self._channel.ended:
            readers[self._channel.socket.fileno()] = self._channel.read
        poll = select.poll()
        for fd in readers:
            poll.register(fd, select.POLLIN)
        ready = poll.poll(seconds * 1000)
        for fd, _ in ready:
            readers[fd]()
        return bool(ready)

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            if data := os.read(self._output, 1 << 20):
                self.log.write(data)
            else:
                os.close(self._output)
                self._output = -1

    def _drain(self) -> None:
        """Reads what a dying process has left to read, and waits briefly for its exit code.

        The pipe can close before the exit. It can also stay open after it, held by a grandchild.
        """
        for _ in range(_MAX_DRAIN_READS):
            exited = self.token in self._keeper.exit_codes
            if not self._poll(0 if exited else _EXIT_WAIT_S):
                break

    def _death_fault(self) -> Fault:
        """Returns the Fault that best explains why the process has gone."""
        code = self._keeper.exit_codes.get(self.token)
        last_line = self.log.last_line()
        if code == -signal.SIGKILL and memory.kernel_oom_kills() > self._oom_kills:
            return Fault(Status.OOM, "the kernel killed the child for lack of memory", self.phase)
        if code == -signal.SIGABRT and "std::bad_alloc" in last_line:
            return Fault(Status.OOM, "an allocation failed (std::bad_alloc)", self.phase)
        if code is None:
            reason = "the child closed its pipe to the driver"
        elif code >= 0:
            reason = f"the child exited early with code {code}"
        else:
            names = {number.value: number.name for number in signal.Signals}
            reason = f"the child was killed by {names.get(-code, f'signal {-code}')}"
        if self._channel.decoder.mid_message:
            reason += " in the middle of a message"
        if last_line:
            reason += f"; its log ends: {last_line}"
        return Fault(Status.CRASHED, reason, self.phase)

    def _timeout_fault(self) -> Fault:
        """Has the process write its Python stack to the log, and returns the timeout's Fault."""
        self.log.note("out of time; the Python stack follows")
        self._keeper.tell(DumpStack(self.token))
        deadline = time.monotonic() + _STACK_DUMP_S
        while (left := deadline - time.monotonic()) > 0:
            self._poll(left)
        reason = (
            f"the child was still running after {self._limit_s:g} s; "
            "the log shows where, and `timeout` sets the limit"
        )
        return Fault(Status.TIMEOUT, reason, self.phase)

    def close(self) -> None:
        """Frees the handle, once the keeper has ended the process."""
        self._working.discard(self)
        self._close_child_fds()
        if self._output >= 0:
            self._read_output()
        if self._output >= 0:
            os.close(self._output)
            self._output = -1
        self._channel.socket.close()
        self._keeper.exit_codes.pop(self.token, None)
