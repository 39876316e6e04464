"""Chooses between pip and uv, and asks it for the releases between a good one and a bad one."""

from __future__ import annotations

import importlib.util
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from packaging.version import InvalidVersion, Version

from ...errors import InputError
from .commands import Commands, Interpreter, NotInstallable
from .pip import Pip
from .uv import Uv

_OLDEST_PIP = Version("22.3")  # for --report and --python


class Installer(Protocol):
    """pip or uv, for one interpreter. Each method may raise IndexUnreachable."""

    def releases(self, name: str, oldest: Version, newest: Version) -> list[Version]:
        """Returns a package's releases that are not yanked, at least those in the range."""

    def resolve(
        self, requirements: Sequence[str], options: Sequence[str], beside: Path | None = None
    ) -> list[str]:
        """Returns what the interpreter lacks, as exact requirements, or raises NotInstallable.

        It may leave out what the folder `beside` holds, which spares it from asking the index.
        """

    def install(self, exact: Sequence[str], options: Sequence[str], folder: Path) -> None:
        """Installs just these into a folder, or raises NotInstallable."""


def installer_for(
    interpreter: Interpreter, commands: Commands, sources: Sequence[str] = ()
) -> Installer:
    """Returns the tool that manages the interpreter, because that has the user's index settings.

    `sources` are further options for its indexes.
    """
    uv = shutil.which("uv", path=commands.variables.get("PATH"))
    has_pip = Version(interpreter.packages.get("pip", "0")) >= _OLDEST_PIP
    if uv and (interpreter.made_by_uv or not has_pip):
        return Uv(uv, interpreter.path, commands, sources)
    if has_pip:
        return Pip([interpreter.path, "-B", "-m", "pip"], commands, sources)
    if interpreter.path != sys.executable and importlib.util.find_spec("pip"):
        program = [sys.executable, "-B", "-m", "pip", "--python", interpreter.path]
        return Pip(program, commands, sources)
    raise InputError(
        f"{interpreter.path} has no pip {_OLDEST_PIP} or later, and there is no uv on PATH; "
        "install one of them"
    )


def read_version(text: str, option: str) -> Version:
    """Reads the value of --good or --bad."""
    try:
        return Version(text)
    except InvalidVersion:
        raise InputError(f"{option}: {text!r} is not a version; write one such as 4.38.2") from None


def releases_between(installer: Installer, name: str, good: Version, bad: Version) -> list[str]:
    """Returns the releases from `good` to `bad`, oldest first, as the index spells them.

    Pre-releases and yanked releases are left out, unless they are the ends themselves.
    """
    if good >= bad:
        raise InputError(f"--good {good} must be an older release than --bad {bad}")
    found = installer.releases(name, good, bad)
    # A release may have several builds, such as 2.13.0+cpu. Without a label the installer chooses.
    if bad.local:
        listed = {version for version in found if version.local == bad.local}
    else:
        listed = {Version(version.public) for version in found}
    listed = {version for version in listed if not version.is_prerelease}
    for option, end in (("--good", good), ("--bad", bad)):
        if end not in listed:
            _require_release(installer, name, end, option, listed)
    return [str(version) for version in sorted(listed | {good, bad}) if good <= version <= bad]


def _require_release(
    installer: Installer, name: str, version: Version, option: str, listed: set[Version]
) -> None:
    """Raises unless a release that is not listed can be had by its exact version."""
    try:
        installer.resolve([f"{name}=={version}"], ["--no-deps"])
    except NotInstallable:
        if not listed:
            raise InputError(
                f"--package: the index has no {name} {version} for this Python; check the "
                "package's name and the index settings"
            ) from None
        older = sorted(other for other in listed if other < version)[-2:]
        newer = sorted(other for other in listed if other > version)[:2]
        raise InputError(
            f"{option}: {name} has no release {version} for this Python; the nearest are "
            + ", ".join(map(str, older + newer))
        ) from None
