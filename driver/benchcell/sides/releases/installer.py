"""What benchcell asks of an installer, and the choice between pip and uv."""

from __future__ import annotations

import importlib.util
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from packaging.version import Version

from ...errors import InputError
from .commands import Commands
from .interpreter import Interpreter
from .pip import Pip
from .uv import Uv

_OLDEST_PIP = Version("22.3")  # for --report and --python


class Installer(Protocol):
    """pip or uv, for one interpreter. Each method may raise IndexUnreachable."""

    def releases(self, name: str, oldest: Version, newest: Version) -> list[Version]:
        """Returns a package's releases that are not yanked, at least those in the range."""

    def resolve(self, requirements: Sequence[str], options: Sequence[str]) -> list[str]:
        """Returns what the interpreter lacks, as exact requirements, or raises NotInstallable."""

    def install(self, exact: Sequence[str], options: Sequence[str], folder: Path) -> None:
        """Installs just these into a folder, or raises NotInstallable."""


def installer_for(interpreter: Interpreter, commands: Commands) -> Installer:
    """Returns the tool that manages the interpreter, because that has the user's index settings."""
    uv = shutil.which("uv", path=commands.variables.get("PATH"))
    has_pip = Version(interpreter.packages.get("pip", "0")) >= _OLDEST_PIP
    if uv and (interpreter.made_by_uv or not has_pip):
        return Uv(uv, interpreter.path, commands)
    if has_pip:
        return Pip([interpreter.path, "-B", "-m", "pip"], commands)
    if interpreter.path != sys.executable and importlib.util.find_spec("pip"):
        return Pip([sys.executable, "-B", "-m", "pip", "--python", interpreter.path], commands)
    raise InputError(
        f"{interpreter.path} has no pip {_OLDEST_PIP} or later, and there is no uv on PATH; "
        "install one of them"
    )
