"""Where children run: by default, as this process does."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


class Cancelled(Exception):
    """Another thread has called the work off."""


@dataclass(frozen=True)
class LaunchContext:
    cwd: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ)
    # Work that can be called off waits for CPUs for as long as it takes, and so never shares them.
    cancelled: threading.Event | None = None

    def raise_if_cancelled(self) -> None:
        if self.cancelled and self.cancelled.is_set():
            raise Cancelled
