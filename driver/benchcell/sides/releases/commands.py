"""Runs an installer's commands under the keeper, and names the ways in which they fail."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError, MachineError
from ...manifest.reading.quantities import duration_text
from ...masking import masked
from ...measure.runner import Host
from ...processes.log import Log
from ...processes.shell_command import ShellCommand
from ..revisions.checkouts import Untestable

_LONGEST_REASON = 300


class NotInstallable(Untestable):
    """These requirements cannot be installed. A bisect passes over such a release."""

    def __init__(self, requirements: Sequence[str], reason: str) -> None:
        self.reason = one_line(reason)
        super().__init__(f"cannot install {' and '.join(requirements)}: {self.reason}")


class IndexUnreachable(InputError):
    """The package index did not answer. That says nothing about a release, so it ends a bisect."""

    def __init__(self, reason: str, tool: str) -> None:
        super().__init__(
            f"cannot reach the package index: {one_line(reason)}; "
            f"check the network and {tool}'s index settings"
        )


def one_line(text: str) -> str:
    """Shortens an installer's explanation to one line."""
    line = " ".join(masked(text).split()).rstrip(".")
    return line if len(line) <= _LONGEST_REASON else f"{line[:_LONGEST_REASON]}..."


@dataclass(frozen=True)
class Commands:
    """Runs programs with the user's folder and variables, which hold their index settings."""

    host: Host
    cwd: Path
    variables: Mapping[str, str]
    limit_s: float

    def new_file(self, name: str) -> Path:
        """Returns a path for a temp file."""
        return self.host.new_folder() / name

    def run(self, words: Sequence[str | Path], cwd: Path | None = None) -> tuple[bool, str]:
        """Returns whether the program succeeded, and what it printed."""
        log, env = Log(), {**self.variables, "TMPDIR": str(self.host.new_folder())}
        command = ShellCommand(shlex.join(map(str, words)), cwd or self.cwd, env, self.limit_s)
        code = self.host.run_command(command, log, lambda: None)
        if code is None:
            raise Untestable(
                f"the installer was still running after {duration_text(self.limit_s)}; "
                "in compare and bisect, --build-timeout sets the limit"
            )
        if code and "No space left on device" in log.text():
            raise MachineError("cannot install packages: No space left on device")
        return code == 0, log.text(mask=str)
