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
    """Starts the keeper, sends it requests, and collects the exit codes that it reports."""

    def __init__(self, scratch: Scratch) -> None:
        driver_end, keeper_end = socket.socketpair()
        with keeper_end:
            fds = (keeper_end.fileno(), scratch.lock)
            self._process = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.keeper", *map(str, fds), scratch.path],
                pass_fds=fds,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd=scratch.path,
                env={**os.environ, "PYTHONPATH": _import_path()},
                start_new_session=True,  # a signal to the driver's group must not reach it
            )
        self.channel = Channel(driver_end)
        self.exit_codes: dict[int, int] = {}
        self.tokens = itertools.count()
        self._replies: list[Message] = []

    def tell(self, request: Message, fds: Sequence[int] = ()) -> None:
        """Sends a request that has no reply."""
        try:
            self.channel.send(request, fds=fds)
        except ConnectionError:
            raise KeeperLost from None

    def ask(self, request: Message, expected: type[Reply], fds: Sequence[int] = ()) -> Reply:
        """Sends a request, and waits for its reply."""
        self.tell(request, fds)
        while not self._replies:
            self.listen()
        reply = self._replies.pop()
        assert isinstance(reply, expected)
        return reply

    def listen(self) -> None:
        """Waits for messages from the keeper. Raises KeeperLost if it has died."""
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
        """Closes the pipe, which makes the keeper kill everything and remove the scratch folder."""
        with contextlib.suppress(OSError):
            self.channel.socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Closes the pipe, and waits until the keeper has finished cleaning up."""
        self.hang_up()
        self.channel.socket.close()
        self._process.wait()
