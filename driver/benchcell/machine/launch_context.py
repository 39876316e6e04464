"""The working directory and the environment in which children start."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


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
