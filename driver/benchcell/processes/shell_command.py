"""Describes a shell command that runs under the keeper, such as a side's build."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ShellCommand:
    """A command, with its working directory, its whole environment and its time limit."""

    text: str
    folder: Path
    env: dict[str, str]
    limit_s: float
