"""Says which code is the project's own, and names its lines as a report shows them."""

from __future__ import annotations

import linecache
import os
import sys
from collections.abc import Collection, Iterable

from ..contract.paths import is_inside, is_installed
from ..contract.profiles import Package, PackagesListed, Part, Place
from ..import_log import sources

_LONGEST_TEXT = 200


def list_packages() -> PackagesListed:
    """Returns the imported top-level packages and modules, but not torch or the standard ones."""
    packages = {}
    for name, module in list(sys.modules.items()):
        fields = getattr(module, "__dict__", {})
        path, version = fields.get("__file__"), fields.get("__version__")
        if "." in name or name in ("torch", "benchcell_child") or not isinstance(path, str):
            continue
        if not sources.is_in_standard_library(path):
            root = os.path.dirname(path) if "__path__" in fields else path
            packages[name] = Package(root, str(version) if isinstance(version, str) else "")
    return PackagesListed(packages)


class OwnCode:
    """The user's files, and those of the installed `packages`. `root` is the project's folder."""

    def __init__(self, root: str, packages: Collection[str]) -> None:
        imported = list_packages().packages
        self._root = root
        self._package_paths = [imported[name].path for name in packages if name in imported]

    def short_path(self, path: str) -> str | None:
        """Returns a file's name in a location, or None if the file is not the project's."""
        for package in self._package_paths:
            if is_inside(path, package):
                return os.path.relpath(path, os.path.dirname(package))
        if not sources.is_users(path) and not self._is_in_checkout(path):
            return None
        path = os.path.realpath(path)
        return os.path.relpath(path, self._root) if is_inside(path, self._root) else path

    def _is_in_checkout(self, path: str) -> bool:
        """Whether the project is a revision in the scratch folder, and this is one of its files."""
        is_inside_it = sources.is_in_scratch(self._root) and is_inside(path, self._root)
        return is_inside_it and not is_installed(path) and not sources.is_in_torch(path)

    def place(self, path: str, line: int, function: str = "") -> Place | None:
        if (file := self.short_path(path)) is None:
            return None
        text = linecache.getline(path, line).strip()[:_LONGEST_TEXT]
        return Place(Part.LINE, file, line, function, text)

    def innermost(self, stack: Iterable[tuple[str, int]]) -> Place | None:
        """Returns the last of these lines that is the project's."""
        return next(filter(None, (self.place(*line) for line in reversed(list(stack)))), None)
