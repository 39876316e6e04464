"""The driver's end of the pipe to the keeper."""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import TypeVar

from benchcell_child.contract.channel import Channel
from benchcell_child.contract.codec import Message

from .faults import KeeperLost
from .keeper_messages import Exited
from .scratch import Scratch

Reply = TypeVar("Reply", bound=Message)


def _import_path() -> str:
    """Returns a PYTHONPATH under which the keeper imports the same benchcell as this process."""
    packages = (resources.files("benchcell"), resources.files("benchcell_child"))
    return os.pathsep.join(str(Path(str(package)).parent) for package in packages)


class KeeperLink:
    def __init__(self, scratch: Scratch) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            fds = (theirs.fileno(), scratch.lock)
            self._process = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.keeper", *map(str, fds), scratch.path],
                pass_fds=fds,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd=scratch.path,
                env={**os.environ, "PYTHONPATH": _import_path()},
                start_new_session=True,  # a signal to the driver's group must not reach it
            )
        self.channel = Channel(ours)
        self.exit_codes: dict[int, int] = {}
        self.tokens = itertools.count()
        self._replies: list[Message] = []

    def tell(self, order: Message, fds: Sequence[int] = ()) -> None:
        try:
            self.channel.send(order, fds=fds)
        except ConnectionError:
            raise KeeperLost from None

    def ask(self, order: Message, expected: type[Reply], fds: Sequence[int] = ()) -> Reply:
        self.tell(order, fds)
        while not self._replies:
            self.listen()
        reply = self._replies.pop()
        assert isinstance(reply, expected)
        return reply

    def listen(self) -> None:
        self.channel.read()
        if self.channel.ended:
            raise KeeperLost
        while self.channel.inbox:
            message = self.channel.inbox.popleft()
            if isinstance(message, Exited):
                self.exit_codes[message.token] = message.code
            else:
                self._replies.append(message)

    def hang_up(self) -> None:
        """The keeper kills everything and removes the scratch folder when its pipe closes."""
        with contextlib.suppress(OSError):
            self.channel.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self.channel.socket.close()
        self._process.wait()
