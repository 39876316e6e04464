"""The messages between the driver and the keeper.

The driver names a process by a token, never by its pid, because a pid can be reused.
"""

from dataclasses import dataclass

from benchcell_child.contract.codec import Message


@dataclass(frozen=True)
class Spawn(Message):
    """Starts a program, with the pipe and the log that are sent with this message."""

    token: int
    argv: tuple[str, ...]
    env: dict[str, str]
    cwd: str


@dataclass(frozen=True)
class Spawned(Message):
    pid: int


@dataclass(frozen=True)
class Adopt(Message):
    """Registers children that a template has forked. Other processes are refused."""

    tokens: tuple[int, ...]
    pids: tuple[int, ...]


@dataclass(frozen=True)
class Adopted(Message):
    count: int


@dataclass(frozen=True)
class Freeze(Message):
    """Stops a process and its process group. It has no reply."""

    token: int


@dataclass(frozen=True)
class Thaw(Message):
    """Lets a frozen process run again. It has no reply."""

    token: int


@dataclass(frozen=True)
class DumpStack(Message):
    """Makes a process write its Python stack to its log. It has no reply."""

    token: int


@dataclass(frozen=True)
class End(Message):
    """Kills processes and all their descendants."""

    tokens: tuple[int, ...]


@dataclass(frozen=True)
class Ended(Message):
    pass


@dataclass(frozen=True)
class Exited(Message):
    """The keeper sends this, unasked, when a process has exited."""

    token: int
    code: int
