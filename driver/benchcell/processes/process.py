"""The driver's handle on one template or child: it asks, waits, and says why no answer came."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import time
from collections.abc import Sequence
from typing import Protocol

from benchcell_child.contract.channel import Channel, ProtocolError
from benchcell_child.contract.codec import Message
from benchcell_child.contract.messages import Failed, MemoryUsed, PhaseStarted
from benchcell_child.contract.outcomes import Phase, Status

from ..machine import memory
from .faults import Fault
from .keeper_link import KeeperLink, Reply
from .keeper_messages import DumpStack, Freeze, Thaw
from .log import Log

POLL_S = 0.05  # longer than a usual turn, so that the driver sleeps through it
_LONGEST_GAP_S = 0.25  # a longer gap between polls means that the driver was stopped
_GRACE_S = 0.3
_FAILURES = (Status.SKIPPED, Status.ERROR, Status.OOM)  # that a child may report about itself


class Watcher(Protocol):
    """Is told what a process does while the driver waits for it. Each method may raise Fault."""

    def phase_started(self, phase: Phase) -> None: ...

    def memory_reported(self, peak_bytes: int) -> None: ...

    def still_waiting(self) -> None:
        """Called about every POLL_S seconds."""


class Process:
    def __init__(self, keeper: KeeperLink) -> None:
        self._keeper = keeper
        self.token = next(keeper.tokens)
        self.pid = 0
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        self._output, output_in = os.pipe()
        os.set_blocking(self._output, False)
        self.far_ends = [theirs.detach(), output_in]
        self.log = Log()
        self.phase = Phase.START
        self._watcher: Watcher | None = None
        self._limit_s = float("inf")
        self.spent_s = 0.0
        self._frozen = False
        self._oom_kills = 0

    def started(self, pid: int) -> None:
        self.pid = pid
        self._oom_kills = memory.kernel_oom_kills()
        self._close_far_ends()

    def start_job(self, limit_s: float, watcher: Watcher | None = None) -> None:
        """Gives the process this much running time, counted from now."""
        self.spent_s, self._limit_s, self._watcher = 0.0, limit_s, watcher

    def _close_far_ends(self) -> None:
        while self.far_ends:
            os.close(self.far_ends.pop())

    @property
    def alive(self) -> bool:
        poll = select.poll()
        poll.register(self._channel.socket, select.POLLIN)  # an idle process says nothing
        return self.token not in self._keeper.exit_codes and not poll.poll(0)

    def freeze(self) -> None:
        self._frozen = True
        self._keeper.tell(Freeze(self.token))

    def enter(self, phase: Phase) -> None:
        if phase is not self.phase:
            self.phase = phase
            if self._watcher:
                self._watcher.phase_started(phase)

    def tell(self, request: Message, fds: Sequence[int] = ()) -> None:
        with contextlib.suppress(ConnectionError):  # waiting for the reply will find out why
            self._channel.send(request, fds=fds)

    def ask(self, request: Message, expected: type[Reply], fds: Sequence[int] = ()) -> Reply:
        """Sends a request, thaws the process, and waits. Raises Fault if no reply comes."""
        self.tell(request, fds)
        if self._frozen:
            self._frozen = False
            self._keeper.tell(Thaw(self.token))
        try:
            while not isinstance(message := self._next_message(), expected):
                self._handle(message)
        except ProtocolError as error:
            raise Fault(Status.CRASHED, f"the child sent {error}", self.phase) from None
        return message

    def wait(self) -> int:
        while self.token not in self._keeper.exit_codes:
            self._poll(POLL_S)
        return self._keeper.exit_codes[self.token]

    def _handle(self, message: Message) -> None:
        if isinstance(message, MemoryUsed) and self._watcher:
            self._watcher.memory_reported(message.peak_bytes)
        elif isinstance(message, PhaseStarted):
            self.enter(message.phase)
        elif isinstance(message, Failed) and message.status in _FAILURES:
            raise Fault(
                message.status, message.reason, self.phase, message.skipped_by, message.reason_code
            )
        else:
            raise ProtocolError(f"a message out of turn: {str(message)[:60]}")

    def _next_message(self) -> Message:
        last = watched = time.monotonic()
        while not self._channel.inbox:
            if self._channel.ended or self.token in self._keeper.exit_codes:
                self._settle()
                if not self._channel.inbox:
                    raise self._death()
                break
            if self.spent_s > self._limit_s:
                raise self._timeout()
            self._poll(POLL_S)
            now = time.monotonic()
            self.spent_s += min(now - last, _LONGEST_GAP_S)
            last = now
            if self._watcher and now - watched >= POLL_S:
                watched = now
                self._watcher.still_waiting()
        return self._channel.inbox.popleft()

    def _poll(self, seconds: float) -> bool:
        readers = {self._keeper.channel.socket.fileno(): self._keeper.listen}
        if self._output >= 0:
            readers[self._output] = self._read_output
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

    def _settle(self) -> None:
        """The pipe's end and the exit come apart: a grandchild can hold either open."""
        for _ in range(2000):
            exited = self.token in self._keeper.exit_codes
            if not self._poll(0 if exited else 10 * _GRACE_S):
                break

    def _death(self) -> Fault:
        code = self._keeper.exit_codes.get(self.token)
        words = self.log.last_words()
        if code == -signal.SIGKILL and memory.kernel_oom_kills() > self._oom_kills:
            return Fault(Status.OOM, "the kernel killed the child for lack of memory", self.phase)
        if code == -signal.SIGABRT and "std::bad_alloc" in words:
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
        return Fault(
            Status.CRASHED, reason + (f"; its log ends: {words}" if words else ""), self.phase
        )

    def _timeout(self) -> Fault:
        self.log.note("out of time; the Python stack follows")
        self._keeper.tell(DumpStack(self.token))
        deadline = time.monotonic() + _GRACE_S
        while (left := deadline - time.monotonic()) > 0:
            self._poll(left)
        reason = (
            f"the child was still running after {self._limit_s:g} s; "
            "the log shows where, and `timeout` sets the limit"
        )
        return Fault(Status.TIMEOUT, reason, self.phase)

    def close(self) -> None:
        """Frees the handle, once the keeper has ended the process."""
        self._close_far_ends()
        if self._output >= 0:
            self._read_output()
        if self._output >= 0:
            os.close(self._output)
            self._output = -1
        self._channel.socket.close()
        self._keeper.exit_codes.pop(self.token, None)
