"""How children start: the launch method, the working directory and the environment."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchcell_child.contract.outcomes import Word


class Launch(Word):
    """How children are started."""

    FORK = "fork"  # from a template process that has already imported torch
    SPAWN = "spawn"  # each in a new interpreter


DEFAULT_LAUNCH = Launch.FORK if sys.platform == "linux" else Launch.SPAWN


class Cancelled(Exception):
    """Another thread has cancelled the work."""


@dataclass(frozen=True)
class LaunchContext:
    """By default children start where the driver runs. A cluster worker gives its own values."""

    cwd: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ)
    # Another thread sets this event to cancel the work. It is None if nothing can cancel it.
    cancelled: threading.Event | None = None

    def raise_if_cancelled(self) -> None:
        if self.cancelled and self.cancelled.is_set():
            raise Cancelled
