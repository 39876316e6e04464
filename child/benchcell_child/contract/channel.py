"""What the driver, the keeper, templates and children say to each other: one JSON object a line."""

from __future__ import annotations

import json
import socket
from collections import deque
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]

CHANNEL_FD = 3
MAX_MESSAGE_BYTES = 4 << 20
MAX_FDS = 32
NO_SUCH_MODEL = "not found"  # starts the reason of a cell whose module or function does not exist
PHASES = ("start", "build", "compile", "check", "warmup", "measure")


class ProtocolError(Exception):
    """The other end sent something that is not a message."""


def encode(message: Message) -> bytes:
    return json.dumps(message, allow_nan=False, separators=(",", ":")).encode() + b"\n"


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


class Decoder:
    """Turns bytes, cut anywhere, into messages, in bounded memory."""

    def __init__(self) -> None:
        self._rest = b""

    @property
    def mid_message(self) -> bool:
        return bool(self._rest)

    def feed(self, data: bytes) -> list[Message]:
        *lines, self._rest = (self._rest + data).split(b"\n")
        if any(len(line) > MAX_MESSAGE_BYTES for line in (*lines, self._rest)):
            self._rest = b""
            raise ProtocolError(f"a message of more than {MAX_MESSAGE_BYTES >> 20} MB")
        return [self._parse(line) for line in lines]

    @staticmethod
    def _parse(line: bytes) -> Message:
        try:
            message = json.loads(line.decode(), parse_constant=_refuse_constant)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict) or not isinstance(message.get("type"), str):
            raise ProtocolError(f"a line that is not a message: {line[:60]!r}")
        return message


class Channel:
    """One end of a dedicated pipe. It is a socket pair, so that descriptors can travel too."""

    def __init__(self, end: socket.socket) -> None:
        end.set_inheritable(False)
        self.socket = end
        self.decoder = Decoder()
        self.inbox: deque[Message] = deque()
        self.ended = False
        self._fds: list[int] = []

    def send(self, message: Message, fds: Sequence[int] = ()) -> None:
        data = encode(message)
        sent = socket.send_fds(self.socket, [data], fds) if fds else 0
        if sent < len(data):
            self.socket.sendall(data[sent:])

    def read(self) -> None:
        """Moves what has arrived into `inbox`. Blocks if nothing has."""
        try:
            data, fds, _, _ = socket.recv_fds(self.socket, 1 << 16, MAX_FDS)
        except ConnectionError:
            data, fds = b"", []
        self._fds += fds
        self.ended = not data
        self.inbox.extend(self.decoder.feed(data))

    def receive(self) -> Message | None:
        """The next message, or None once the other end has gone."""
        while not self.inbox and not self.ended:
            self.read()
        return self.inbox.popleft() if self.inbox else None

    def take_fds(self) -> list[int]:
        fds, self._fds = self._fds, []
        return fds
