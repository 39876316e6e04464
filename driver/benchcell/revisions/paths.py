"""Leads a manifest's paths into one side's tree."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from benchcell_child.contract.paths import is_inside
from benchcell_child.contract.workload import Tree

from ..manifest.reading.text import PathResolver, shown


class SidePathResolver(PathResolver):
    """`homes` are the trees that hold the manifest and lend what a side lacks, first to last."""

    def __init__(self, tree: Tree, homes: Sequence[Path], notice: Callable[[str], None]) -> None:
        self._tree, self._homes, self._notice = tree, homes, notice
        self.borrowed: dict[str, None] = {}

    def _own(self, path: Path) -> Path:
        return Path(self._tree.own(os.path.realpath(path)))

    def _at_home(self, path: Path) -> Path:
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._tree.origin):
            return path
        copies = (home / real.relative_to(self._tree.origin) for home in self._homes)
        return next((copy for copy in copies if copy.exists()), path)

    def manifest(self, path: Path) -> Path:
        return self._at_home(path)

    def file(self, path: Path) -> Path:
        own, lent = self._own(path), self._at_home(path)
        if own.exists() or not lent.exists():
            return own
        # Its neighbours come too only if the whole folder is new; else they may be what is timed.
        folder_is_new = str(own.parent) != self._tree.root and not any(own.parent.rglob("*.py"))
        self.borrowed[str(lent.parent if folder_is_new else lent)] = None
        self._notice(f"{shown(path)} is taken from beside the manifest where a side lacks it")
        return lent

    def folder(self, path: Path) -> Path | None:
        own = self._own(path)
        return own if own.exists() or self._at_home(path).exists() else None

    def variable(self, value: str) -> str:
        parts = value.split(os.pathsep)
        return os.pathsep.join(
            self._tree.own(part) if is_inside(part, self._tree.origin) else part for part in parts
        )

    def interpreter(self, name: str) -> str:
        return name.replace("{tree}", self._tree.root)
