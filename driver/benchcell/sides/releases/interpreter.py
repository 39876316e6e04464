"""Asks an interpreter which packages it has."""

from __future__ import annotations

import json
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from ..revisions.checkouts import Untestable
from .commands import Commands, one_line

# It runs on the side's Python, which may be 3.9.
_SCRIPT = """
import importlib.metadata, json, pathlib, sys
config = pathlib.Path(sys.prefix, "pyvenv.cfg")
packages = [
    [found.metadata["Name"], found.version, found.read_text("direct_url.json") is None
     and found.read_text("INSTALLER") is not None]
    for found in importlib.metadata.distributions() if found.metadata["Name"]
]
made_by_uv = config.is_file() and "\\nuv = " in config.read_text(errors="replace")
pathlib.Path(sys.argv[1]).write_text(json.dumps([sys.version, packages, made_by_uv]))
"""


@dataclass(frozen=True)
class Interpreter:
    """What the installers need to know about an interpreter."""

    path: str
    version: str
    packages: dict[str, str]  # each one's version, by its canonical name
    # These were installed from a folder or a URL, so their code need not be that of their version.
    not_releases: frozenset[str]
    made_by_uv: bool


def inspect_interpreter(python: str, commands: Commands) -> Interpreter:
    """Starts the interpreter, and returns what it reports."""
    answer = commands.new_file("packages.json")
    worked, output = commands.run([python, "-B", "-c", _SCRIPT, answer], cwd=answer.parent)
    if not worked or not answer.exists():
        raise Untestable(f"cannot list the packages of {python}: {one_line(output[-300:])}")
    version, rows, made_by_uv = json.loads(answer.read_text())
    first_on_path = {canonicalize_name(name): facts for name, *facts in reversed(rows)}
    return Interpreter(
        path=python,
        version=version,
        packages={name: release for name, (release, _) in first_on_path.items()},
        not_releases=frozenset(
            name for name, (_, is_release) in first_on_path.items() if not is_release
        ),
        made_by_uv=made_by_uv,
    )
