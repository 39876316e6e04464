"""Runs the --build command in a tree, shows how far it has got, and stops it at its time limit."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from benchcell_child.contract.outcomes import Phase

from ...manifest.reading.quantities import duration_text
from ...measure.runner import Host, Progress
from ...processes.log import Log
from ...processes.shell_command import ShellCommand
from . import git

_LOG_LINES = 15
_LONGEST_SHOWN_LINE = 100


@dataclass(frozen=True)
class BuildCommand:
    """The values of --build and --build-timeout."""

    text: str
    limit_s: float

    def run(self, root: Path, name: str, host: Host, progress: Progress) -> str | None:
        """Builds the tree that is called `name`. Returns what went wrong, or None."""
        log = Log()

        def show_last_line() -> None:
            for line in _last_lines(log, 1):
                progress(f"{name}: {line.strip()[:_LONGEST_SHOWN_LINE]}", Phase.BUILD)

        env = {**git.environment(), "PWD": str(root)}
        command = ShellCommand(self.text, root, env, self.limit_s)
        code = host.run_command(command, log, show_last_line)
        if code == 0:
            return None
        ending = "".join(f"\n  {line}" for line in _last_lines(log, _LOG_LINES))
        if code is None:
            return (
                f"--build was still running in {name} after {duration_text(self.limit_s)}; "
                f"--build-timeout sets the limit{ending}"
            )
        return f"--build failed in {name}, with code {code}{ending}"


def _last_lines(log: Log, count: int) -> list[str]:
    return log.text().rstrip().splitlines()[-count:]
