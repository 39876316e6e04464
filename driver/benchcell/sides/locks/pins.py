"""Joins the lock files of a source tree into its pins, and lays some of them over a side."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from packaging.version import Version

from ...cells import Lock
from ...manifest.requirements import combined
from ..revisions.git import git
from ..revisions.paths import SideSpec
from .files import LockFile, Pin

_LOCK_FILE = re.compile(
    r"(.*/)?((uv|poetry|pdm)\.lock|pylock(\.[^/]+)?\.toml|requirements/[^/]+\.txt"
    r"|[^/]*(requirements|constraints)[^/]*\.(txt|lock))",
    re.I,
)
_BUILT_LIKE_TORCH = ("torch", "torchvision", "torchaudio")
_ONLY_FOR_CUDA = re.compile(r"nvidia-|cuda-|(pytorch-)?triton$")
# A child may need these itself.
_NEVER_ABSENT = ("numpy", "torch", "cloudpickle", "pytest", "pluggy", "packaging", "pygments")


def tracked_lock_files(root: Path) -> list[str]:
    names = git(root, "ls-files", "-z").split("\0")
    return [name for name in names if _LOCK_FILE.fullmatch(name) and (root / name).is_file()]


def _folder_of(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    return path.parents[1] if path.parent.name == "requirements" else path.parent


def joined(sides: Sequence[Mapping[str, LockFile]], here: Path) -> list[LockFile]:
    """Makes one file of each side's. For each package, the most relevant file that names it counts.

    That is the nearest above the folder `here`, and among those one in which the package changed.
    """

    def place(name: str) -> tuple[bool, int]:
        folder = _folder_of(name)
        is_above = here.is_relative_to(folder)
        return not is_above, len(folder.parts) * (-1 if is_above else 1)

    def rank(name: str, package: str) -> tuple[object, ...]:
        old, new = (files.get(name, LockFile()) for files in sides)
        is_same = old.says_of(package) == new.says_of(package)
        return *place(name), is_same, package not in old.pins or package not in new.pins, name

    results = []
    for files in sides:
        result = LockFile(
            is_complete=any(x.is_complete and not place(n)[0] for n, x in files.items())
        )
        for package in {one for file in files.values() for one in (*file.pins, *file.loose)}:
            naming = (name for name, file in files.items() if file.says_of(package) is not None)
            file = files[min(naming, key=functools.partial(rank, package=package))]
            if package in file.pins:
                result.pins[package] = file.pins[package]
            else:
                result.loose[package] = file.loose[package]
        results.append(result)
    return results


@dataclass(frozen=True)
class Pins:
    """The pins of one side, by name."""

    pins: Mapping[str, Pin]
    is_complete: bool  # if so, the side does not have a package that is not among them
    loose: frozenset[str] = frozenset()  # it does have these, at whatever release is installed

    @classmethod
    def of(cls, file: LockFile, torch: str | None) -> Pins:
        """Returns a file's pins, for the kind of build of `torch`, the installed version."""
        pins = dict(file.pins)
        build = Version(torch).local if torch else None
        for name in filter(pins.__contains__, _BUILT_LIKE_TORCH if torch else ()):
            if isinstance(release := pins[name].release, Version):
                version = release.public + f"+{build}" * bool(build)
                pins[name] = Pin.of(name, version, pins[name].sources)
        if build == "cpu":
            pins = {name: pin for name, pin in pins.items() if not _ONLY_FOR_CUDA.match(name)}
        return cls(pins, file.is_complete, frozenset(file.loose))

    def differences(self, other: Pins) -> set[str]:
        return {x for x in {*self.pins, *other.pins} if self.pins.get(x) != other.pins.get(x)}

    def text_of(self, name: str) -> str:
        if name in self.pins:
            return str(self.pins[name].release)
        return "absent" if self._lacks(name) else "as installed"

    def _lacks(self, name: str) -> bool:
        return self.is_complete and not (
            name in self.pins or name in self.loose or name in _NEVER_ABSENT
        )

    def laid_over(self, side: SideSpec, names: Collection[str]) -> SideSpec:
        """Returns the side with its own releases of these packages."""
        if not names:
            return side
        chosen = [self.pins[name] for name in sorted(names) if name in self.pins]
        others = (pin for name, pin in sorted(self.pins.items()) if name not in {*names, "torch"})
        lock = Lock(
            others=tuple(pin.requirement for pin in others),
            absent=tuple(filter(self._lacks, sorted(names))),
            sources=sum(dict.fromkeys(pin.sources for pin in chosen), ()),
        )
        requirements = combined(side.requirements, [pin.requirement for pin in chosen])
        return replace(side, requirements=requirements, lock=lock)


@dataclass(frozen=True)
class PinChange:
    """The pins of two sides, and the packages that must be laid over each."""

    base: Pins
    head: Pins
    needed: frozenset[str] = frozenset()

    @property
    def changed(self) -> list[str]:
        """The needed packages that differ. The others are only missing from the interpreter."""
        return sorted(self.needed & self.base.differences(self.head))

    def sides(self, base: SideSpec, head: SideSpec) -> tuple[SideSpec, SideSpec]:
        return self.base.laid_over(base, self.needed), self.head.laid_over(head, self.needed)

    def describe(self) -> str:
        listed = [f"{x} {self.base.text_of(x)} -> {self.head.text_of(x)}" for x in self.changed]
        if unused := len(self.base.differences(self.head) - self.needed):
            listed.append(f"{unused:,} changed that no cell imports")
        return ", ".join(listed)
