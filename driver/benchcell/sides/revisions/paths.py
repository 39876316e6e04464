"""Names what one side of a comparison runs, and resolves a manifest's paths inside its tree.

Both sides of a comparison use the same manifest, but each must use its own copy of the files
that the manifest names.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchcell_child.contract.paths import is_inside
from benchcell_child.contract.workload import Tree

from ...cells import Lock
from ...manifest.reading.text import PathResolver, shown


@dataclass(frozen=True)
class SideSpec:
    """A version of the user's code, and the interpreter and packages to run it with."""

    commit: str | None  # None for the working tree
    python: str  # `{tree}` in it stands for the folder of that version's files
    requirements: tuple[str, ...] = ()  # pip's, to be laid over the interpreter
    lock: Lock | None = None


class SidePathResolver(PathResolver):
    """Maps a path in the working tree to the same path in the side's tree.

    `manifest_roots` are the trees in which to look for the manifest, in order. A file that the
    side does not have, such as a benchmark that was added later, is borrowed from them too.
    """

    def __init__(
        self,
        tree: Tree,
        manifest_roots: Sequence[Path],
        notice: Callable[[str], None],
        borrows_tests: bool = False,
    ) -> None:
        self._borrows_tests = borrows_tests
        self._tree, self._manifest_roots, self._notice = tree, manifest_roots, notice
        self._borrowed: list[str] = []

    @property
    def borrowed(self) -> tuple[str, ...]:
        """The files and folders that have been borrowed so far."""
        return tuple(dict.fromkeys(self._borrowed))

    def _in_side(self, path: Path) -> Path:
        return Path(self._tree.own(os.path.realpath(path)))

    def _in_manifest_roots(self, path: Path) -> Path:
        """Returns the path's first existing copy in the manifest's trees, or else the path."""
        real_path = Path(os.path.realpath(path))
        if real_path.is_relative_to(self._tree.origin):
            for root in self._manifest_roots:
                copy = root / real_path.relative_to(self._tree.origin)
                if copy.exists():
                    return copy
        return path

    def manifest(self, path: Path) -> Path:
        return self._in_manifest_roots(path)

    def file(self, path: Path) -> Path:
        in_side, fallback = self._in_side(path), self._in_manifest_roots(path)
        if in_side.exists() or not fallback.exists():
            return in_side
        # If the side has no Python files in that folder, the whole folder is borrowed, so that the
        # file can import the modules next to it. Otherwise only the file is borrowed, because the
        # modules next to it may be the very code that is being compared.
        folder = in_side.parent
        folder_is_new = str(folder) != self._tree.root and not any(folder.rglob("*.py"))
        self._borrowed.append(str(fallback.parent if folder_is_new else fallback))
        self._notice(f"{shown(path)} is taken from beside the manifest where a side lacks it")
        return fallback

    def folder(self, path: Path) -> Path | None:
        """Returns the side's folder, even if it is missing there. A folder is never borrowed."""
        in_side = self._in_side(path)
        if in_side.exists() or self._in_manifest_roots(path).exists():
            return in_side
        return None

    def suite(self, path: Path) -> Path:
        """Returns the side's tests. A bisect borrows those that it lacks; a comparison does not."""
        in_side, fallback = self._in_side(path), self._in_manifest_roots(path)
        if in_side.exists() or not (self._borrows_tests and fallback.exists()):
            return in_side
        above = (folder / "conftest.py" for folder in fallback.parents)
        self._borrowed += map(str, [fallback, *filter(Path.exists, above)])
        self._notice(f"{shown(path)} is taken from the working tree where a commit lacks it")
        return fallback

    def variable(self, value: str) -> str:
        """Maps each path in an environment variable that points into the working tree."""
        parts = value.split(os.pathsep)
        return os.pathsep.join(
            self._tree.own(part) if is_inside(part, self._tree.origin) else part for part in parts
        )

    def interpreter(self, name: str) -> str:
        return name.replace("{tree}", self._tree.root)
