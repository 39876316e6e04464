"""Installs with uv. Everything that depends on uv's output is here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from ...errors import InputError
from .commands import Commands, IndexUnreachable, NotInstallable
from .settings import write_uv_settings

_NOT_FETCHED = re.compile(r"Failed to fetch: `?([^`\s]+)|error sending request for url")
_TO_INSTALL = re.compile(r"^ \+ (\S+?)(?:(==\S+)|(?:==\S+ \(from | @ )(\S+?)\)?)$", re.M)


class Uv:
    """Implements `Installer`."""

    def __init__(
        self, program: str, python: str, commands: Commands, sources: Sequence[str] = ()
    ) -> None:
        self._program, self._python, self._commands = program, python, commands
        self._sources = sources
        self._settings = commands.new_file("uv.toml")
        write_uv_settings(self._settings, commands.cwd, commands.variables)

    def releases(self, name: str, oldest: Version, newest: Version) -> list[Version]:
        """uv cannot list releases, so it is asked again and again for the newest below the last."""
        found: list[Version] = []
        wanted, bound = self._commands.new_file("requirements.in"), f"<={newest.public}"
        options = ["--no-deps", "--prerelease", "disallow", "--resolution", "highest"]
        while not found or found[-1] > oldest:
            wanted.write_text(f"{name}{bound}\n")
            _, output = self._run(["compile", *options, wanted])
            pinned = re.search(r"^[\w.-]+==(\S+)", output, re.M)
            if pinned is None:
                break
            if not SpecifierSet(bound).contains(pinned[1], prereleases=True):
                raise InputError(f"uv gives {pinned[0]} for {name}{bound}; check uv's settings")
            found.append(Version(pinned[1]))
            bound = f"<{found[-1].public}"
        return found

    def resolve(
        self, requirements: Sequence[str], options: Sequence[str], beside: Path | None = None
    ) -> list[str]:
        output = self._install(requirements, [*options, "--dry-run"])
        rows = _TO_INSTALL.findall(output)
        return [f"{name} @ {url}" if url else name + version for name, version, url in rows]

    def install(self, exact: Sequence[str], options: Sequence[str], folder: Path) -> None:
        # A child writes no bytecode, and would otherwise compile every module that it imports.
        self._install(exact, [*options, "--no-deps", "--compile-bytecode", "--target", folder])

    def _install(self, requirements: Sequence[str], options: Sequence[str | Path]) -> str:
        worked, output = self._run(["install", *options, *requirements])
        if not worked:
            raise NotInstallable(requirements, _reason(output))
        return output

    def _run(self, words: Sequence[str | Path]) -> tuple[bool, str]:
        general = ["--python", self._python, "--color", "never", "--no-progress"]
        general += ["--config-file", str(self._settings), *self._sources]
        worked, output = self._commands.run([self._program, "pip", *words, *general])
        if not worked and (failure := _NOT_FETCHED.search(output)):
            cause = output.strip().splitlines()[-1].strip().partition(": ")[2]
            raise IndexUnreachable(f"{failure[1]} ({cause})" if failure[1] else cause, "uv")
        return worked, output


def _reason(output: str) -> str:
    """Picks the lines that say why uv failed, without the frame that it draws around them."""
    if raised := re.findall(r"^ +(\w+(?:Error|Exception): .+)", output, re.M):
        return f"its build fails with {raised[-1]}"
    text = re.sub(r"[×╰├│─▶]|^Using Python.*|^error:", "", output, flags=re.M).partition("hint:")[0]
    return text.partition("Because ")[2] or text
