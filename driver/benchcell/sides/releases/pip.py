"""Installs with pip. Everything that depends on pip's output is here; it holds for 22.3 to 26."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.version import VERSION_PATTERN, Version

from ...errors import InputError
from .commands import Commands, IndexUnreachable, NotInstallable, one_line
from .settings import is_kept

# pip goes on without an index that does not answer, and says so only in its log file.
_NOT_FETCHED = re.compile(r"Could not fetch URL (\S+): (.*) - skipping")
_TIMESTAMP = re.compile(r"^\d{4}-\d\d-\d\dT[\d:,]+ ", re.M)
_LOGIN = re.compile(r"(https?://)([^/\s]+@)([^/\s]+/)")
_MOST_OFFERED = 3
_NOT_THERE = ("404 ", "403 ")  # PyTorch's index answers 403 for a package that it lacks
_NETWORK_ERROR = re.compile(r"ERROR: (.*(?:HTTPS?ConnectionPool|HTTP error 5\d\d).*)")


class Pip:
    """Implements `Installer`."""

    def __init__(
        self, program: Sequence[str], commands: Commands, sources: Sequence[str] = ()
    ) -> None:
        self._program, self._commands, self._sources = program, commands, sources
        self._settings = self._kept_settings()

    def _kept_settings(self) -> dict[str, str]:
        """Returns variables that turn pip's files off, and give the settings that are kept."""
        listing, file = self._commands.new_file("pip.conf"), "PIP_CONFIG_FILE"
        variables = {file: self._commands.variables.get(file, ""), "PIP_QUIET": "0"}
        words = [*self._program, "config", "list", "--log", os.devnull]
        worked, output = self._commands.run(words, stdout=listing, variables=variables)
        if not worked:
            raise InputError(f"pip cannot read its settings: {one_line(output)}")
        kept, text = {file: os.devnull}, os.fsdecode(listing.read_bytes())
        listing.unlink()  # it may hold a password
        for section in ("global", "index", "install", ":env:"):  # a later one wins
            for name, value in re.findall(rf"^{section}\.([\w-]+)=(.+)", text, re.M):
                if is_kept(name):
                    kept[f"PIP_{name.upper().replace('-', '_')}"] = ast.literal_eval(value)
        return kept

    def releases(self, name: str, oldest: Version, newest: Version) -> list[Version]:
        _, _, log = self._run(["index", "versions", name])
        _require_every_index(log)
        listed = re.search("Available versions: (.*)", log)
        texts = listed[1].split(", ") if listed else []
        return [Version(text) for text in texts if re.fullmatch(VERSION_PATTERN, text, re.X | re.I)]

    def resolve(
        self, requirements: Sequence[str], options: Sequence[str], beside: Path | None = None
    ) -> list[str]:
        report = self._commands.new_file("report.json")
        self._install(requirements, [*options, "--dry-run", "--report", report], beside)
        exact = [_exact(item) for item in json.loads(report.read_bytes())["install"]]
        # The report leaves out a URL's login, which installing needs again.
        for scheme, login, host in _LOGIN.findall(" ".join(requirements)):
            exact = [text.replace(scheme + host, scheme + login + host) for text in exact]
        return exact

    def install(self, exact: Sequence[str], options: Sequence[str], folder: Path) -> None:
        self._install(exact, [*options, "--no-deps", "--target", folder])

    def _install(
        self, requirements: Sequence[str], options: Sequence[str | Path], beside: Path | None = None
    ) -> None:
        words = ["install", "--no-user", "--progress-bar", "off", *options, *requirements]
        worked, output, log = self._run(words, beside)
        if not worked:
            _require_every_index(log)
            if failure := _NETWORK_ERROR.search(output):
                raise IndexUnreachable(failure[1], "pip")
            raise NotInstallable(requirements, _reason(log or output))

    def _run(
        self, words: Sequence[str | Path], beside: Path | None = None
    ) -> tuple[bool, str, str]:
        """Returns whether pip succeeded, what it printed, and its detailed log."""
        log = self._commands.new_file("pip.log")
        log.touch()
        general = ["--no-input", "--no-color", "--disable-pip-version-check", "--log", str(log)]
        command = [*self._program, *words, *self._sources, *general]
        paths = [beside, self._commands.variables.get("PYTHONPATH")]
        variables = {**self._settings, "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths)))}
        worked, output = self._commands.run(command, variables=variables)
        text = _TIMESTAMP.sub("", log.read_text(errors="replace"))
        log.unlink()
        return worked, output, text


def _require_every_index(log: str) -> None:
    for url, problem in _NOT_FETCHED.findall(log):
        if not problem.startswith(_NOT_THERE):
            cause = re.search(r"\[Errno -?\d+\] ([^'\")]+)", problem)
            raise IndexUnreachable(f"{url} ({cause[1] if cause else problem})", "pip")


def _exact(item: dict[str, Any]) -> str:
    """Turns an entry of pip's installation report into a requirement."""
    name, source = item["metadata"]["name"], item["download_info"]
    if not item["is_direct"]:
        return f"{name}=={item['metadata']['version']}"
    url = source["url"]
    if vcs := source.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if "subdirectory" in source:
        url += f"#subdirectory={source['subdirectory']}"
    return f"{name} @ {url}"


def _on_offer(output: str) -> str:
    """Tells an unknown package from an unknown version."""
    offers = re.findall(r"Could not find a version .*\(from versions: (.+)\)", output)
    if not offers:
        return ""
    if offers[-1] == "none":
        return "; it has none of that name for this Python"
    return f"; its newest are {', '.join(offers[-1].split(', ')[-_MOST_OFFERED:])}"


def _reason(output: str) -> str:
    """Picks the lines that say why pip failed. Only its log has the output of a failed build."""
    if conflict := re.search(r"The conflict is caused by:\n((?: +.+\n)+)", output):
        return "; ".join(line.strip() for line in conflict[1].splitlines())
    if missing := re.findall(r"ERROR: No matching distribution found for (.+)", output):
        return f"no release on the index matches {missing[-1]}{_on_offer(output)}"
    if raised := re.findall(r"^ +(\w+(?:Error|Exception): .+)", output, re.M):
        return f"its build fails with {raised[-1]}"
    errors = re.findall(r"^ *(?:ERROR|error): (.+)", output, re.M)
    return errors[-1] if errors else output[-300:]
