"""Reads the pins of a lock file or a requirements file, as they apply to one interpreter."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec
from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from ...errors import InputError
from ...manifest.reading.text import Notice, read_text, shown
from ...manifest.requirements import is_pinned
from ...masking import masked

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_INCLUDES = ("-r", "--requirement", "-c", "--constraint")
_SOURCES = {"-i": "--index-url", "-f": "--find-links"}
_SOURCES |= {name: name for name in ("--index-url", "--extra-index-url", "--find-links")}
_URL = re.compile(r"(?!file:)[a-z][\w+.-]*://")
_PYPI = re.compile(r"https://pypi\.(python\.)?org/")


@dataclass(frozen=True)
class Pin:
    """One package at one release. Pins are equal if they install the same thing."""

    name: str
    release: Version | str  # or else a URL, or the name of a wheel
    requirement: str = field(compare=False)
    sources: tuple[str, ...] = field(default=(), compare=False)  # the installer's index options

    @classmethod
    def of(cls, name: str, version: str, sources: tuple[str, ...] = ()) -> Pin:
        name = canonicalize_name(name)
        return cls(name, Version(version), f"{name}=={version}", sources)


@dataclass
class LockFile:
    """What a file says, with the files that it includes."""

    pins: dict[str, Pin] = field(default_factory=dict)
    loose: dict[str, str] = field(default_factory=dict)  # the requirements that are not pins
    is_complete: bool = False  # whether a resolver wrote it, so that it lists every dependency
    paths: list[Path] = field(default_factory=list)

    def says_of(self, package: str) -> Pin | str | None:
        return self.pins.get(package, self.loose.get(package))


@dataclass(frozen=True)
class Reader:
    """Reads files for an interpreter with these values of the environment markers."""

    markers: Mapping[str, str]
    notice: Notice
    elsewhere: Callable[[Path], Path] = lambda path: path  # for a wheel that a checkout lacks

    def read(self, path: Path) -> LockFile:
        found, text = LockFile(paths=[path]), read_text(path, self.notice)
        if re.search(r"^(\[\[packages?\]\]|lock-version *=)", text, re.M):
            pins, found.is_complete = self._of_toml(text, path), True
        else:
            sources: list[str] = []
            pins = list(self._of_requirements(text, path, found, sources))
            pins = [Pin(x.name, x.release, x.requirement, tuple(sources)) for x in pins]
            # Without torch, it is the list for some other job, such as building the docs.
            found.is_complete = "# via" in text and any(pin.name == "torch" for pin in pins)
        found.pins = {pin.name: pin for pin in pins}
        return found

    def _applies(self, marker: object) -> bool:
        """A marker that needs more than the interpreter, such as a group, is taken to hold."""
        if isinstance(marker, (list, dict)):
            each = marker.values() if isinstance(marker, dict) else marker
            return not marker or any(map(self._applies, each))
        with contextlib.suppress(ValueError, KeyError):
            if marker and not re.search(r"\b(extras?|dependency_groups)\b", str(marker)):
                return Marker(str(marker)).evaluate(dict(self.markers))
        return True

    def _local(self, name: str, file: Path) -> Path:
        """pip takes a path from the file's folder, or from the folder in which it is run."""
        name = re.sub(r"^file:(//)?", "", name)
        paths = [Path(os.path.abspath(folder / name)) for folder in file.absolute().parents]
        return next(filter(Path.exists, (*paths, *map(self.elsewhere, paths))), paths[0])

    def _at(self, name: str | None, place: str, file: Path) -> Pin | None:
        """Returns the pin of a URL or a wheel. A local folder is part of the side's own code."""
        if not name and (last := Path(urlsplit(place).path).name).endswith(".whl"):
            name = parse_wheel_filename(last)[0]
        if not name:
            return None
        name = canonicalize_name(name)
        if _URL.match(place):
            return Pin(name, masked(place), f"{name} @ {place}")
        path = self._local(place.partition("#")[0], file)
        return Pin(name, path.name, f"{name} @ {path.as_uri()}") if path.is_file() else None

    def _of_toml(self, text: str, path: Path) -> list[Pin]:
        try:
            data = msgspec.toml.decode(text)
            entries = data.get("package", data.get("packages", ()))
            keys = ("resolution-markers", "markers", "marker")
            own = (one for one in entries if all(self._applies(one.get(key)) for key in keys))
            return [pin for entry in own if (pin := self._of_entry(entry, path))]
        except (msgspec.DecodeError, ValueError, KeyError, AttributeError, TypeError) as error:
            raise InputError(
                f"{shown(path)} cannot be read as a lock file ({error}); lock it again"
            ) from None

    def _of_entry(self, entry: dict[str, Any], path: Path) -> Pin | None:
        """Reads a package of uv.lock, poetry.lock or pylock.toml."""
        name, source = entry["name"], entry.get("source") or entry.get("vcs") or {}
        kind, url = source.get("type"), source.get("url")
        if "directory" in entry or kind == "directory":
            return None
        if source.keys() & {"editable", "virtual", "directory"}:
            return None
        if "git" in source or kind == "git":
            parts = urlsplit(str(source.get("git", url)))
            commit = parts.fragment or source.get("resolved_reference") or source["commit-id"]
            folder = (
                source.get("subdirectory") or parse_qs(parts.query).get("subdirectory", [""])[0]
            )
            url = f"git+{parts._replace(query='', fragment='').geturl()}@{commit}"
            return self._at(name, url + f"#subdirectory={folder}" * bool(folder), path)
        archive = entry.get("archive", {}) if kind == "legacy" or not source else source
        if place := archive.get("url") or archive.get("path"):
            return self._at(name, place, path)
        index = source.get("registry") or url or entry.get("index")
        if not index or _PYPI.match(index):
            return Pin.of(name, entry["version"])
        if _URL.match(index):
            return Pin.of(name, entry["version"], ("--extra-index-url", index))
        local = self._local(index, path)
        option = "--find-links" if any(local.glob("*.*")) else "--extra-index-url"
        return Pin.of(name, entry["version"], (option, local.as_uri()) * local.is_dir())

    def _of_requirements(
        self, text: str, path: Path, found: LockFile, sources: list[str]
    ) -> Iterator[Pin]:
        for number, line in _logical_lines(text):
            flag, value = option.groups() if (option := _OPTION.match(line)) else ("-e", line)
            value = value.strip("\"'") if option else value
            try:
                if (
                    flag in _INCLUDES
                    and (other := path.parent / value).resolve() not in found.paths
                ):
                    found.paths.append(other.resolve())
                    included = read_text(other, self.notice)
                    yield from self._of_requirements(included, other, found, sources)
                elif flag in _SOURCES:
                    place = value if _URL.match(value) else self._local(value, path).as_uri()
                    sources += [_SOURCES[flag], place]
                elif flag in ("-e", "--editable") and (pin := self._of_line(value, path, found)):
                    yield pin
            except InputError as error:
                raise InputError(f"{shown(path)}:{number}: {error}") from None
            except ValueError:
                raise InputError(
                    f"{shown(path)}:{number}: {masked(line)[:80]!r} is not a requirement; write "
                    "NAME==VERSION or NAME @ URL"
                ) from None

    def _of_line(self, line: str, path: Path, found: LockFile) -> Pin | None:
        line = re.split(r"\s--[a-z]", line)[0].strip()  # such as --hash
        if re.match(r"[\w+.-]*[/:~]|\.|\S+\.(whl|zip|gz)$", line):
            place, _, marker = line.partition("; ")
            egg = re.search(r"[#&]egg=([\w.-]+)", place)
            pin = self._at(egg[1] if egg else None, place.strip(), path)
            if not pin and _URL.match(place):
                found.loose[masked(place)] = masked(place)
            return pin if self._applies(marker) else None
        wanted = Requirement(line)
        if not self._applies(wanted.marker):
            return None
        if wanted.url:
            return self._at(wanted.name, wanted.url, path)
        if is_pinned(line):
            exact = (one.version for one in wanted.specifier if one.operator.startswith("=="))
            return Pin.of(wanted.name, next(exact))
        found.loose[canonicalize_name(wanted.name)] = str(wanted.specifier)
        return None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joins continued lines, drops comments and fills in ${VARIABLES}, as pip does."""
    pending = ""
    for number, line in enumerate([*text.split("\n"), ""], 1):
        pending += re.sub(r"(^|\s)#.*", "", line).strip()
        if pending.endswith("\\"):
            pending = pending[:-1] + " "
        elif pending:
            filled = re.sub(r"\$\{(\w+)\}", lambda m: os.environ.get(m[1], m[0]), pending)
            yield number, filled.strip()
            pending = ""
