"""Gives each side its own release of the pinned packages that differ, and that a cell imports.

What a cell imports depends on the releases that it gets. So the cells are run briefly, first with
the interpreter's packages, and again with the pins that they need, until no more appear.
"""

from __future__ import annotations

import filecmp
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchcell_child.contract.package_names import canonical, likely_modules

from ..cells import Group, Member, Stopping
from ..errors import InputError
from ..manifest.reading.text import shown
from ..requests.commands import TwoSidedRequest
from ..sides.locks.files import LockFile, Reader
from ..sides.locks.pins import PinChange, Pins, joined, tracked_lock_files
from ..sides.pairs import PairPlanner
from ..sides.releases.commands import NotInstallable
from ..sides.revisions.checkouts import Checkouts, Untestable
from ..sides.revisions.paths import SideSpec
from .session import Session

_WAY_OUT = "to time both sides with the packages that are installed, pass --same-packages"
_NO_PINS = Pins({}, is_complete=False)


class Pinning:
    """The pins of one command. A package that one step of a bisect needed stays pinned."""

    def __init__(
        self, request: TwoSidedRequest, session: Session, checkouts: Checkouts, planner: PairPlanner
    ) -> None:
        self._request, self._session = request, session
        self._checkouts, self._planner = checkouts, planner
        self._needed, self._looked_for = set[str](), set[str]()
        self._has_changed = False  # whether any tracked file's pins have differed
        self.paths: list[Path] = []  # of the files that were named, with their includes

    def sides(self, base: SideSpec, head: SideSpec) -> tuple[SideSpec, SideSpec]:
        """Returns the sides with the pins of their commits."""
        if base.lock or head.lock:
            return base, head
        return self.of_trees(base, head).sides(base, head)

    def of_trees(self, base: SideSpec, head: SideSpec) -> PinChange:
        """Reads the tracked files, unless something else supplies the sides' packages."""
        has_own_python = base.python != head.python or "{tree}" in base.python
        is_off = self._request.same_packages or self._request.build or has_own_python
        if is_off or base.commit == head.commit:
            return PinChange(_NO_PINS, _NO_PINS)
        roots = [Path(self._checkouts.tree(side.commit).root) for side in (base, head)]
        try:
            files = self._read_trees(roots, base.python)
        except InputError as error:
            raise Untestable(f"{error}; or, {_WAY_OUT}") from None
        if not self._has_changed:
            return PinChange(_NO_PINS, _NO_PINS)
        origin, cwd = self._checkouts.origin, Path.cwd()
        here = cwd.relative_to(origin) if cwd.is_relative_to(origin) else Path()
        return self._change(base, head, joined(files, here))

    def of_files(self, base: SideSpec, head: SideSpec, paths: Sequence[Path]) -> PinChange:
        """Reads the base's and the head's named file."""
        files = [self._reader(side.python).read(path) for side, path in zip((base, head), paths)]
        for path, file in zip(paths, files):
            if not file.pins:
                raise InputError(
                    f"{shown(path)} has no pins; write NAME==VERSION, or give the output of "
                    "`pip freeze` or `uv lock`"
                )
            self.paths += file.paths
        self._note_loose(shown(paths[1]), *files)
        return self._change(base, head, files)

    def _reader(self, python: str, root: Path | None = None) -> Reader:
        def in_working_tree(path: Path) -> Path:
            if root and path.is_relative_to(root):
                return self._checkouts.origin / path.relative_to(root)
            return path

        markers = self._session.overlays.interpreter(python).markers
        return Reader(markers, self._session.notice_once, in_working_tree)

    def _read_trees(self, roots: Sequence[Path], python: str) -> list[dict[str, LockFile]]:
        """Reads each side's files. An unreadable one is an error only if it had pins before."""
        names = sorted({name for root in roots for name in tracked_lock_files(root)})
        differing = {name for name in names if _differs(name, roots)}
        # A requirements file can change through one that it includes, whatever that is called.
        if not (differing or self._has_changed or any(x.endswith(".txt") for x in names)):
            return [{}, {}]
        files: list[dict[str, LockFile]] = [{}, {}]
        for side, own, root in zip(("base", "head"), files, roots):
            for name in (name for name in names if (root / name).is_file()):
                try:
                    own[name] = self._reader(python, root).read(root / name)
                except InputError as error:
                    problem = f"on the {side}, {error}".replace(f"{root}/", "")
                    if files[0].get(name, LockFile()).pins:
                        raise InputError(problem) from None
                    if name in differing:
                        self._session.notice_once(f"{name} is left out: {problem}")
        for name in names:
            base, head = (own.get(name, LockFile()) for own in files)
            self._note_loose(name, base, head)
            self._has_changed |= base.pins != head.pins
        return files

    def _note_loose(self, name: str, base: LockFile, head: LockFile) -> None:
        loose = {package for package, _ in base.loose.items() ^ head.loose.items()}
        if listed := ", ".join(sorted(loose - head.pins.keys())):
            self._session.notice_once(
                f"{name} changes {listed} but does not pin it, so the installed release is used; "
                "write NAME==VERSION to have the change timed"
            )

    def _change(self, base: SideSpec, head: SideSpec, files: Sequence[LockFile]) -> PinChange:
        installed = self._session.overlays.interpreter(base.python).packages
        old, new = (Pins.of(file, installed.get("torch")) for file in files)
        changed = old.differences(new)
        if changed - self._looked_for:
            self._session.listener.notice(f"finding which of {len(changed):,} changed pins matter")
            self._find_needed(base, head, PinChange(old, new), installed.keys())
            self._looked_for |= changed
        return PinChange(old, new, frozenset(self._needed))

    def _find_needed(
        self, base: SideSpec, head: SideSpec, change: PinChange, installed: Collection[str]
    ) -> None:
        """Runs the cells with ever more pins, until they ask for no other."""
        changed, guessed = change.base.differences(change.head), set[str]()
        lacking = {*change.base.pins, *change.head.pins} - {*installed}
        while True:
            sides = replace(change, needed=frozenset(self._needed | guessed)).sides(base, head)
            imported, reasons = self._try_cells(sides, changed)
            text, has_failed = " ".join(reasons), any(reasons.values())
            words = set(map(canonical, re.findall(r"[\w-]+", text)))
            used = imported | {name for name in changed | lacking if likely_modules(name) & words}
            # A cell that fails may need any package. Those that go unused are dropped.
            guesses = [used, changed & {*installed} if has_failed else set[str]()]
            guesses += [changed] * ("No module named" in text)
            more = next((one for one in guesses if one - self._needed - guessed), None)
            self._needed |= used
            if not more:
                self._needed |= guessed if has_failed else set()
                return
            guessed |= more

    def _try_cells(
        self, sides: tuple[SideSpec, SideSpec], watched: Collection[str]
    ) -> tuple[set[str], dict[str, bool]]:
        """Returns the watched packages that were imported or sought, and why cells did not run.

        With each reason comes whether the cell failed, or was only skipped.
        """
        imported, reasons = set[str](), dict[str, bool]()
        try:
            groups = list(_brief_groups(self._members(sides), watched))
            with self._session.executor(self._request, groups) as executor:
                for result in (x for done in executor.submit(groups) for x in done.results):
                    record = result.record
                    evidence: Mapping[str, Any] = record.evidence or {}
                    for key in ("packages", "packages_not_found"):
                        imported.update(evidence.get(key, ()))
                    if record.status.failed or record.skipped_by:
                        reasons[record.reason or ""] = record.status.failed
        except NotInstallable as error:
            raise Untestable(f"{error}; {_WAY_OUT}" if self._has_changed else str(error)) from None
        except Untestable as error:  # pytest could not collect a suite
            reasons[str(error)] = True
        return imported & set(watched), reasons

    def _members(self, sides: tuple[SideSpec, SideSpec]) -> list[Member]:
        members = (member for pair in self._planner.pairs(*sides) for member in pair.members)
        return list({(one.cell.id, one.side): one for one in members if not one.skip}.values())


def _brief_groups(members: Sequence[Member], watched: Collection[str]) -> Iterator[Group]:
    for member in members:
        side = replace(member.side, packages=tuple(sorted(watched)))
        brief = replace(member.with_cell(check=False, latency_calls=0), side=side)
        yield Group((brief,), Stopping(quick=True))


def _differs(name: str, roots: Sequence[Path]) -> bool:
    one, other = (root / name for root in roots)
    return not (one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False))
