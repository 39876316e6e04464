"""Sends and receives messages over a pipe, as one JSON object a line."""

from __future__ import annotations

import json
import os
import socket
from collections import deque
from collections.abc import Sequence

from .codec import Message, message_from_json

CHANNEL_FD = 3  # the descriptor on which a template or child finds its pipe
MAX_MESSAGE_BYTES = 4 << 20
MAX_FDS = 32


class ProtocolError(Exception):
    """The other end sent something that is not a message."""


def encode(message: Message) -> bytes:
    """Returns a message as one line of JSON."""
    data = {"type": type(message).__name__, **vars(message)}
    return _ENCODER.encode(data).encode() + b"\n"


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


_ENCODER = json.JSONEncoder(default=vars, allow_nan=False, separators=(",", ":"))
_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


class Decoder:
    """Turns a stream of bytes into messages, and refuses a message that is too large."""

    def __init__(self) -> None:
        self._partial_line = b""

    @property
    def mid_message(self) -> bool:
        return bool(self._partial_line)

    def feed(self, data: bytes) -> list[Message]:
        """Takes the next bytes, and returns the messages that they complete."""
        *lines, self._partial_line = (self._partial_line + data).split(b"\n")
        if any(len(line) > MAX_MESSAGE_BYTES for line in (*lines, self._partial_line)):
            self._partial_line = b""
            raise ProtocolError(f"a message of more than {MAX_MESSAGE_BYTES >> 20} MB")
        return [self._parse(line) for line in lines]

    @staticmethod
    def _parse(line: bytes) -> Message:
        try:
            return message_from_json(_DECODER.decode(line.decode()))
        except (ValueError, RecursionError):
            raise ProtocolError(f"a line that is not a message: {line[:60]!r}") from None


class Channel:
    """One end of a pipe. The pipe is a socket pair, so it can carry file descriptors too."""

    def __init__(self, end: socket.socket) -> None:
        end.set_inheritable(False)
        self.socket = end
        self.decoder = Decoder()
        self.inbox: deque[Message] = deque()
        self.ended = False
        self.owner_pid = os.getpid()
        self._fds: list[int] = []

    @property
    def is_owned(self) -> bool:
        """Whether this process may use the pipe. It may not if a model has forked it."""
        return os.getpid() == self.owner_pid

    def send(self, *messages: Message, fds: Sequence[int] = ()) -> None:
        """Sends messages. Any `fds` are passed to the other process along with them."""
        data = b"".join(map(encode, messages))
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
        """Waits for the next message. Returns None once the other end is closed."""
        while not self.inbox and not self.ended:
            self.read()
        return self.inbox.popleft() if self.inbox else None

    def take_fds(self) -> list[int]:
        """Returns the file descriptors that have arrived since the last call."""
        fds, self._fds = self._fds, []
        return fds
