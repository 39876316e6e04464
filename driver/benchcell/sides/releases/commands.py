"""Runs installers and interpreters under the keeper, and names the ways in which they fail."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from ...errors import InputError, MachineError
from ...manifest.reading.quantities import duration_text
from ...masking import masked
from ...measure.runner import Host
from ...processes.log import Log
from ...processes.shell_command import ShellCommand
from ...units import cut
from ..revisions.checkouts import Untestable
from .settings import kept_variables

_LONGEST_REASON = 300
# It runs on the side's Python, which may be 3.9.
_INSPECT = """
import importlib.metadata, json, pathlib, platform, sys
config = pathlib.Path(sys.prefix, "pyvenv.cfg")
packages = [
    [about["Name"], about["Version"], about.get_all("Requires-Dist", []),
     found.read_text("direct_url.json") is None and found.read_text("INSTALLER") is not None]
    for found in importlib.metadata.distributions() for about in [found.metadata] if about["Name"]
]
markers = {
    "python_version": "%d.%d" % sys.version_info[:2],
    "python_full_version": platform.python_version(),
}
made_by_uv = config.is_file() and "\\nuv = " in config.read_text(errors="replace")
pathlib.Path(sys.argv[1]).write_text(json.dumps([sys.version, packages, made_by_uv, markers]))
"""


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
    return cut(" ".join(masked(text).split()).rstrip("."), _LONGEST_REASON)


@dataclass(frozen=True)
class Commands:
    """Runs programs with the user's folder and variables, less the settings that are not kept."""

    host: Host
    cwd: Path
    variables: Mapping[str, str]
    limit_s: float

    def new_file(self, name: str) -> Path:
        """Returns a path for a temp file."""
        return self.host.new_folder() / name

    def run(
        self,
        words: Sequence[str | Path],
        cwd: Path | None = None,
        stdout: Path | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> tuple[bool, str]:
        """Returns whether the program succeeded, and what it printed."""
        env = {**kept_variables(self.variables), **(variables or {})}
        env["TMPDIR"] = str(self.host.new_folder())
        line = shlex.join(map(str, words)) + (f" > {shlex.quote(str(stdout))}" if stdout else "")
        log, command = Log(), ShellCommand(line, cwd or self.cwd, env, self.limit_s)
        code = self.host.run_command(command, log, lambda: None)
        if code is None:
            raise Untestable(
                f"the installer was still running after {duration_text(self.limit_s)}; "
                "in compare and bisect, --build-timeout sets the limit"
            )
        if code and "No space left on device" in log.text():
            raise MachineError("cannot install packages: No space left on device")
        return code == 0, log.text(mask=str)


@dataclass(frozen=True)
class Release:
    """An installed package."""

    version: str
    requires: Sequence[str]


@dataclass(frozen=True)
class Interpreter:
    """What the installers need to know about an interpreter."""

    path: str
    version: str
    releases: dict[str, Release]  # by canonical name
    # These were installed from a folder or a URL, so their code need not be that of their version.
    not_releases: frozenset[str]
    made_by_uv: bool
    markers: dict[str, str] = field(default_factory=dict)  # those that may differ from the driver's

    @property
    def packages(self) -> dict[str, str]:
        return {name: release.version for name, release in self.releases.items()}


def inspect_interpreter(python: str, commands: Commands) -> Interpreter:
    """Starts the interpreter, and returns what it reports."""
    answer = commands.new_file("packages.json")
    worked, output = commands.run([python, "-B", "-c", _INSPECT, answer], cwd=answer.parent)
    if not worked or not answer.exists():
        raise Untestable(f"cannot list the packages of {python}: {one_line(output[-300:])}")
    version, rows, made_by_uv, markers = json.loads(answer.read_text())
    first_on_path = {canonicalize_name(name): facts for name, *facts in reversed(rows)}
    return Interpreter(
        path=python,
        version=version,
        not_releases=frozenset(
            name for name, (*_, is_release) in first_on_path.items() if not is_release
        ),
        made_by_uv=made_by_uv,
        releases={name: Release(*facts[:2]) for name, facts in first_on_path.items()},
        markers=markers,
    )
