"""Installs requirements into overlays: folders that come before an interpreter's own packages."""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import shutil
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchcell_child.contract.outcomes import Phase
from benchcell_child.contract.paths import bytes_digest
from benchcell_child.contract.workload import Overlay

from ...cells import Lock, Member, Side
from ...manifest.requirements import is_pinned, name_of, names_of
from ...masking import masked
from ...measure.runner import Host, Progress
from ...processes.scratch import remove_tree
from ...units import cut
from ..revisions.checkouts import ignored_folder, locked
from ..revisions.paths import SideSpec
from .commands import Commands, Interpreter, NotInstallable, Release, inspect_interpreter
from .installer import Installer, installer_for

_DEFAULT_LIMIT_S = 3 * 3600.0
# torch is published only as wheels. So this stops both installers from fetching one, even into the
# environment in which they build another package, while the installed torch still counts.
_NO_TORCH = ("--no-binary", "torch")
_NEEDS_TORCH = re.compile(r"(?<![\w-])torch(?![\w-])")
_RETIRED_KEPT, _LONGEST_SUBJECT = 4, 100


class Overlays:
    """The overlays of one command. Only those of pinned requirements are kept in a `work_dir`."""

    def __init__(
        self,
        host: Host,
        progress: Progress,
        work_dir: Path | None = None,
        limit_s: float | None = None,
        cwd: Path | None = None,
        variables: Mapping[str, str] = os.environ,
    ) -> None:
        self._host, self._progress, self._work_dir = host, progress, work_dir
        self._commands = Commands(host, cwd or Path.cwd(), variables, limit_s or _DEFAULT_LIMIT_S)
        self._temp_dir = host.new_folder()
        self._interpreters: dict[str, Interpreter] = {}
        self._installers: dict[tuple[str, ...], Installer] = {}
        self._single: dict[tuple[str, Hashable], Distribution] = {}  # by interpreter and pin
        self._failures: dict[Path, NotInstallable] = {}
        self._retired: list[Path] = []

    def installer(self, python: str, sources: Sequence[str] = ()) -> Installer:
        if (key := (python, *sources)) not in self._installers:
            self._installers[key] = installer_for(self.interpreter(python), self._commands, sources)
        return self._installers[key]

    def for_member(self, member: Member) -> Member:
        """Returns the member as it can be run, with an overlay if it needs one."""
        if member.skip or not member.side.needs_overlay:
            return member
        return replace(member, side=self.for_side(member.side))

    def for_side(self, side: Side) -> Side:
        return replace(side, overlay=self.install(side.python, side.requirements, side.lock))

    def releases_of(self, side: SideSpec) -> dict[str, Release]:
        """Installs a side, and returns every package that it can import."""
        overlay = self.install(side.python, side.requirements, side.lock)
        releases = dict(self.interpreter(side.python).releases)
        for found in importlib.metadata.distributions(path=[overlay.folder]):
            releases[canonicalize_name(found.name)] = Release(found.version, found.requires or ())
        return {name: one for name, one in releases.items() if name not in overlay.absent}

    def install(
        self, python: str, requirements: Sequence[str], lock: Lock | None = None
    ) -> Overlay:
        """Returns the overlay of some requirements, and installs it if that has not been done."""
        folder = self._folder(python, requirements, lock)
        if folder in self._failures:
            raise self._failures[folder]
        # The name tells a child that this holds libraries, and not the user's code.
        packages = folder / "site-packages"
        if self._unmet(packages, python, requirements):
            try:
                self._make(packages, python, requirements, lock)
            except NotInstallable as error:
                self._failures[folder] = self._explained(error, python, requirements)
                raise self._failures[folder] from None
        return Overlay(str(packages), names_of(requirements), lock.absent if lock else ())

    def retire(self, python: str, requirements: Sequence[str], lock: Lock | None = None) -> None:
        """Notes that a bisect has tried a release, and removes older temporary overlays."""
        self._retired.append(self._folder(python, requirements, lock))
        if len(self._retired) > _RETIRED_KEPT and not self._work_dir:
            remove_tree(self._retired.pop(0))

    def interpreter(self, python: str) -> Interpreter:
        if python not in self._interpreters:
            self._interpreters[python] = inspect_interpreter(python, self._commands)
        return self._interpreters[python]

    def _folder(self, python: str, requirements: Sequence[str], lock: Lock | None) -> Path:
        """An overlay holds what its interpreter lacks, so its name covers the interpreter too."""
        interpreter = self.interpreter(python)
        facts = [
            list(requirements),
            interpreter.version,
            interpreter.packages,
            sorted(interpreter.not_releases),
            lock and vars(lock),
        ]
        digest = bytes_digest(json.dumps(facts, sort_keys=True).encode())
        name = re.sub(r"[^\w.]+", "-", masked(requirements[0]) if requirements else "none")[:40]
        is_kept = self._work_dir and all(map(is_pinned, requirements))
        parent = self._work_dir.resolve() / "packages" if self._work_dir and is_kept else None
        return (parent or self._temp_dir) / f"{name}-{digest}"

    def _make(
        self, packages: Path, python: str, requirements: Sequence[str], lock: Lock | None
    ) -> None:
        """Makes a folder that appears only when it is complete, even if jobs share --work-dir."""
        ignored_folder(packages.parents[1])
        with locked(packages.with_name("lock"), " and ".join(requirements), self._host.notice):
            if not self._unmet(packages, python, requirements):
                return
            unfinished = packages.with_name("unfinished")
            remove_tree(unfinished)
            unfinished.mkdir()
            if requirements:
                self._fill(unfinished, python, requirements, lock)
            if problem := self._unmet(unfinished, python, requirements):
                raise NotInstallable(requirements, problem)
            remove_tree(packages)
            unfinished.rename(packages)

    def _unmet(self, folder: Path, python: str, requirements: Sequence[str]) -> str | None:
        """Says why a child with this overlay would not get the releases that were asked for."""
        if not folder.is_dir():
            return "nothing was installed"
        installed = importlib.metadata.distributions(path=[str(folder)])
        own = {canonicalize_name(found.name): found.version for found in installed}
        for wanted in map(Requirement, requirements):
            name = canonicalize_name(wanted.name)
            if wanted.marker and name not in own:
                continue  # only the side's interpreter can say whether it applies
            version = own.get(name) or self.interpreter(python).packages.get(name)
            if version is None:
                return f"the installer left out {name}"
            if wanted.specifier and not wanted.specifier.contains(version, prereleases=True):
                return f"the installer gave {name} {version} instead"
        return None

    def _fill(
        self, folder: Path, python: str, requirements: Sequence[str], lock: Lock | None
    ) -> None:
        subject, names = cut(" and ".join(requirements), _LONGEST_SUBJECT), names_of(requirements)
        self._progress(subject, Phase.BUILD)
        interpreter = self.interpreter(python)
        installer = self.installer(python, lock.sources if lock else ())
        options = () if "torch" in names else _NO_TORCH
        laid = set[str]()

        def lay(texts: Iterable[str]) -> None:
            """Copies in what an earlier mix of pins installed, since mixes share most of them."""
            for text in texts if lock else ():
                if name_of(text) not in laid and (found := self._single.get((python, _key(text)))):
                    _copy(found, folder)
                    laid.add(name_of(text))

        def resolve(wanted: Sequence[str]) -> list[str]:
            lay(wanted)
            return installer.resolve(wanted, options, folder)

        exact = _resolved(resolve, requirements, lock.others if lock else ())
        if "torch" in exact and "torch" not in names:
            raise NotInstallable(requirements, f"it needs {exact['torch']}")
        for text in requirements:
            name = name_of(text)
            # An editable install keeps the version of its last release, whatever its code is now.
            if name not in exact and name in interpreter.not_releases and name != "torch":
                by_version = f"{name}=={interpreter.packages[name]}"
                exact[name] = text if Requirement(text).url else by_version
        lay(exact.values())
        order = sorted(exact.keys() - laid, key=lambda name: (name not in names, name))
        if texts := [exact[name] for name in order]:
            self._host.notice(f"installing {', '.join(texts)}")
            installer.install(texts, options, target := self._host.new_folder() if lock else folder)
            for found in importlib.metadata.distributions(path=[str(target)]) if lock else ():
                self._single[python, _key(exact[canonicalize_name(found.name)])] = found
            lay(texts)
        elif not lock:
            self._host.notice(f"{subject}: the interpreter has that already")

    def _explained(
        self, error: NotInstallable, python: str, requirements: Sequence[str]
    ) -> NotInstallable:
        """Words an error in terms of what the user asked for."""
        needs_torch = "torch" not in names_of(requirements) and _NEEDS_TORCH.search(error.reason)
        if not needs_torch:
            return NotInstallable(requirements, error.reason)
        wanted = re.search(r"torch *[<>=!~@][^\s;]*(?: \S+://\S+)?", error.reason)
        has = self.interpreter(python).packages.get("torch", "none")
        other = wanted[0].rstrip(",") if wanted else "torch"
        return NotInstallable(
            requirements,
            f"it needs to fetch {other} (the interpreter has {has}), and torch is fetched only if "
            "it is itself among the requirements",
        )


def _copy(package: Distribution, folder: Path) -> None:
    """Copies an installed package's own files, with their bytecode, which uv does not list."""
    root = Path(str(package.locate_file("")))
    names = {Path(file) for file in package.files or () if ".." not in file.parts}
    stems = {name.parent / "__pycache__" / name.stem for name in names if name.suffix == ".py"}
    for cache in {stem.parent for stem in stems}:
        compiled = (cache / file.name for file in (root / cache).glob("*.pyc"))
        names |= {name for name in compiled if cache / name.name.partition(".")[0] in stems}
    for name in (name for name in names if (root / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(root / name, folder / name)


def _key(text: str) -> Hashable:
    """Returns what names a requirement's release, whatever its spelling and extras."""
    wanted = Requirement(text)
    return canonicalize_name(wanted.name), wanted.url or wanted.specifier


def _resolved(
    resolve: Callable[[Sequence[str]], list[str]], requirements: Sequence[str], pins: Sequence[str]
) -> dict[str, str]:
    """Returns what the interpreter lacks, by name. A pinned dependency gets its pin."""
    unused, wanted = {name_of(text): text for text in pins}, list(requirements)
    for name in names_of(requirements):
        unused.pop(name, None)
    while True:
        exact = {name_of(text): text for text in resolve(wanted)}
        if all(_key(unused.get(name, text)) == _key(text) for name, text in exact.items()):
            return exact
        wanted += [unused.pop(name) for name in exact if name in unused]
