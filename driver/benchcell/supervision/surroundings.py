"""Where children run: by default, as this process does."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


class CalledOff(Exception):
    """Another thread has called the work off."""


@dataclass(frozen=True)
class Surroundings:
    cwd: Path = field(default_factory=Path.cwd)
    variables: Mapping[str, str] = field(default_factory=lambda: os.environ)
    # Work that can be called off waits for CPUs for as long as it takes, and so never shares them.
    called_off: threading.Event | None = None

    def go_on(self) -> None:
        if self.called_off and self.called_off.is_set():
            raise CalledOff
