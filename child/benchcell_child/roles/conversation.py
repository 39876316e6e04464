"""A child's end of its conversation with the driver."""

from __future__ import annotations

import os

from ..contract import system
from ..contract.channel import Channel
from ..contract.codec import Message
from ..contract.messages import MemoryUsed, PhaseStarted
from ..contract.outcomes import Phase


class Conversation:
    """Sends replies, each with the child's peak memory, and receives requests."""

    def __init__(self, channel: Channel) -> None:
        self.receive = channel.receive
        self._channel = channel
        self._pid = os.getpid()
        system.reset_peak_memory()
        self._idle_bytes = system.peak_memory()

    def send(self, message: Message) -> None:
        if os.getpid() != self._pid:  # the model forked, and its copy has returned into our code
            os._exit(0)
        self._channel.send(MemoryUsed(system.peak_memory() - self._idle_bytes), message)

    def start_phase(self, phase: Phase) -> None:
        self.send(PhaseStarted(phase))
