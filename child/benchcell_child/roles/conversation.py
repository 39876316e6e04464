"""A child's end of its conversation with the driver."""

from __future__ import annotations

import os
import threading
from time import perf_counter  # bound now, so that a model cannot replace it
from typing import Any

from ..contract import system
from ..contract.channel import Channel
from ..contract.codec import Message
from ..contract.messages import MemoryUsed, PhaseStarted, VariablesSet
from ..contract.outcomes import Phase
from ..contract.suites import EndTest

_MEMORY_REPORT_S = 0.05  # reading the memory takes about as long as a short turn
_MOST_VARIABLES = 2000  # a model may set a new value in every call


class Conversation:
    """Sends replies with the child's peak memory, and receives requests."""

    def __init__(self, channel: Channel) -> None:
        self._has_ended = False
        self._channel = channel
        self._unreported: list[tuple[str, str]] = []
        system.reset_peak_memory()
        self._idle_bytes = system.peak_memory()
        self._reported_at = perf_counter()

    def receive(self) -> Message | None:
        """Waits for the next request. Returns None once the job is over."""
        message = None if self._has_ended else self._channel.receive()
        self._has_ended = message is None or isinstance(message, EndTest)
        return None if self._has_ended else message

    def report_variables(self) -> None:
        """Reports the environment, and from now on each new value, as `load_dotenv` sets them."""
        put, seen = os.putenv, set(os.environ.items())

        def put_and_report(name: Any, value: Any) -> None:
            put(name, value)
            if (variable := (os.fsdecode(name), os.fsdecode(value))) in seen:
                return
            if len(seen) < _MOST_VARIABLES:
                seen.add(variable)
                self._unreported.append(variable)
            # At once if that is safe, because the child may not live to send another message.
            if self._channel.is_owned and threading.current_thread() is threading.main_thread():
                self._send_variables()

        os.putenv = put_and_report
        self._unreported += seen
        self._send_variables()

    def _send_variables(self) -> None:
        variables, self._unreported = self._unreported, []
        if variables:
            self._channel.send(VariablesSet(dict(variables)))

    def send(self, message: Message) -> None:
        self._exit_if_forked()
        self._send_variables()
        self._channel.send(MemoryUsed(system.peak_memory() - self._idle_bytes), message)
        self._reported_at = perf_counter()

    def send_often(self, message: Message) -> None:
        """Sends one of many frequent replies, and reports the memory only now and then."""
        if perf_counter() - self._reported_at > _MEMORY_REPORT_S:
            self.send(message)
        else:
            self._exit_if_forked()
            self._channel.send(message)

    def _exit_if_forked(self) -> None:
        if not self._channel.is_owned:  # the model forked, and its copy has returned into our code
            os._exit(0)

    def start_phase(self, phase: Phase) -> None:
        self.send(PhaseStarted(phase))
