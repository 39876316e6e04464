"""The messages with which a cell's later children get its libraries from a template."""

from dataclasses import dataclass
from typing import Optional

from .codec import Message


@dataclass(frozen=True)
class ImportsSeen(Message):
    """Describes a child that has built its model. It is sent if `Assign` asks for it."""

    modules: tuple[str, ...]  # that a template could have imported for it, in order
    state: str  # a digest of what the order of imports could have changed


@dataclass(frozen=True)
class Preload(Message):
    """Asks a forked child to import these modules, and then to be a template."""

    modules: tuple[str, ...]
    threads: int  # libraries read this from the environment as they are imported


@dataclass(frozen=True)
class Preloaded(Message):
    """The reply to Preload."""

    why_not_fork: Optional[str] = None
