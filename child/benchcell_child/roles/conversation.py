"""A child's end of its conversation with the driver."""

from __future__ import annotations

import os
from time import perf_counter  # bound now, so that a model cannot replace it

from ..contract import system
from ..contract.channel import Channel
from ..contract.codec import Message
from ..contract.messages import MemoryUsed, PhaseStarted
from ..contract.outcomes import Phase

_MEMORY_REPORT_S = 0.05  # reading the memory takes about as long as a short turn


class Conversation:
    """Sends replies with the child's peak memory, and receives requests."""

    def __init__(self, channel: Channel) -> None:
        self.receive = channel.receive
        self._channel = channel
        system.reset_peak_memory()
        self._idle_bytes = system.peak_memory()
        self._reported_at = perf_counter()

    def send(self, message: Message) -> None:
        self._exit_if_forked()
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
