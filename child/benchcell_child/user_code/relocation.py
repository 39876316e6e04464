"""Makes one side of a comparison import its own copy of the project, and checks that it did.

An editable install, PYTHONPATH or a model's own edit of `sys.path` can all point at another source
tree. Both sides would then time the same code.
"""

from __future__ import annotations

import contextlib
import glob
import importlib.machinery
import importlib.util
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

from ..contract.messages import Provenance
from ..contract.paths import is_inside, is_installed
from ..contract.workload import Tree
from ..import_log.sources import is_in_scratch, is_in_standard_library

# The folders of a repository in which its packages usually are, and patterns for a deeper search.
_USUAL_ROOTS = ("", "src", "lib", "python")
_DEEP_ROOTS = ("*", "*/*", "*/*/src")


class Relocation:
    """An import finder that redirects modules found in another tree to this side's copy."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        # A virtual environment may lie inside the repository, but belongs to no side.
        prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        self._environments = [prefix for prefix in prefixes if not is_inside(tree.origin, prefix)]

    def _redirected(self, path: str) -> str | None:
        """Returns this side's copy of a path that is in another tree, and None for other paths."""
        real = os.path.realpath(path)
        if is_installed(real) or any(is_inside(real, folder) for folder in self._environments):
            return None
        if is_in_scratch(real) and not self.tree.is_in_a_checkout(real):
            return None
        own_path = self.tree.own(real)
        return None if own_path == real else own_path

    def _is_borrowed(self, path: str) -> bool:
        """Returns whether this side lacks the file, and so takes it from another tree."""
        return any(is_inside(os.path.realpath(path), borrowed) for borrowed in self.tree.borrowed)

    def own_copy(self, path: str) -> str:
        """Returns this side's copy of a path, or the path itself if the side has no copy."""
        own_path = None if self._is_borrowed(path) else self._redirected(path)
        return own_path if own_path and os.path.exists(own_path) else path

    def install(self) -> None:
        """Points the import path, PYTHONPATH, the working directory and PWD at this side's tree."""
        sys.path[:] = [self._redirected(entry) or entry for entry in sys.path]
        sys.path += [self.tree.own(os.path.dirname(path)) for path in self.tree.borrowed]
        if paths := os.environ.get("PYTHONPATH"):
            entries = [self._redirected(entry) or entry for entry in paths.split(os.pathsep)]
            os.environ["PYTHONPATH"] = os.pathsep.join(entries)
        sys.meta_path.insert(0, self)
        folder = self._redirected(os.getcwd()) or os.getcwd()
        os.chdir(folder if os.path.isdir(folder) else self.tree.root)
        os.environ["PWD"] = os.getcwd()

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        """Finds a module as Python would, and then redirects it if it is in another tree."""
        spec = self._find_without_redirecting(name, path, target)
        if spec is None or not spec.has_location or spec.origin is None:
            return spec  # a namespace package has no file; its modules are redirected one by one
        own_path = self._redirected(spec.origin)
        if own_path is None or self._is_borrowed(spec.origin):
            return spec
        if os.path.exists(own_path):
            return importlib.util.spec_from_file_location(name, own_path)
        # It may be a package in the other tree and a single file in this one, or the reverse.
        parent = Path(own_path).parents[1 if spec.submodule_search_locations else 0]
        spec = importlib.machinery.PathFinder.find_spec(name, [str(parent)])
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r} on this side", name=name)
        return spec

    def _find_without_redirecting(self, name: str, path: Sequence[str] | None, target: Any) -> Any:
        for finder in list(sys.meta_path):
            if finder is self or not hasattr(finder, "find_spec"):
                continue
            if spec := finder.find_spec(name, path, target):
                return spec
        return None

    def provenance(self) -> Provenance:
        """Returns where the project's modules came from, and those that came from another tree."""
        modules: dict[str, str] = {}
        installed: dict[str, str] = {}
        foreign, own_code = [], False
        environments = tuple(self._environments)
        unnamed_libraries = [("", path) for path in _shared_libraries()]
        for name, path in _module_files() + unnamed_libraries:
            package = name.partition(".")[0]
            if is_installed(path):
                installed.setdefault(package, path)
            elif is_in_standard_library(path):
                continue
            elif self._is_borrowed(path):
                modules.setdefault(package, path)
            elif self._redirected(path):
                foreign.append(path)
            elif is_inside(path, self.tree.root) and not path.startswith(environments):
                modules.setdefault(package, path)
                own_code = True
        project_names = self._installed_from_a_tree() | self._packages_in_tree(deep=not own_code)
        installed = {
            name: path for name, path in installed.items() if name and name in project_names
        }
        return Provenance(
            modules={name: path for name, path in {**modules, **installed}.items() if name},
            foreign=tuple(foreign[:20]),
            installed=installed,
            own_code=own_code or any(is_inside(p, self.tree.root) for p in installed.values()),
        )

    def _packages_in_tree(self, deep: bool) -> set[str]:
        """Returns the names of the top-level packages and modules in this side's tree.

        A deep search also finds vendored copies of other projects, so it is used only when no
        module was imported from the tree.
        """
        names = set()
        roots = _USUAL_ROOTS + _DEEP_ROOTS if deep else _USUAL_ROOTS
        for root in roots:
            folder = os.path.join(glob.escape(self.tree.root), root)
            for init in map(Path, glob.glob(f"{folder}/*/__init__.py")):
                if not (init.parents[1] / "__init__.py").exists():
                    names.add(init.parent.name)
            if root in _USUAL_ROOTS:
                names.update(Path(file).stem for file in glob.glob(f"{folder}/*.py"))
        return names

    def _installed_from_a_tree(self) -> set[str]:
        """Returns the top-level names that `pip install .` has copied out of any of the trees."""
        names: set[str] = set()
        for folder in (entry for entry in sys.path if is_installed(entry)):
            pattern = f"{glob.escape(folder)}/*.dist-info/direct_url.json"
            for url_file in map(Path, glob.glob(pattern)):
                with contextlib.suppress(OSError, ValueError, KeyError):
                    source = json.loads(url_file.read_text())
                    path = os.path.realpath(unquote(urlparse(source["url"]).path))
                    copied = "dir_info" in source and not source["dir_info"].get("editable")
                    if copied and is_inside(self.tree.own(path), self.tree.root):
                        files = url_file.with_name("RECORD").read_text().splitlines()
                        names.update(file.split("/")[0].split(".")[0] for file in files)
        return names


def _module_files() -> list[tuple[str, str]]:
    """Returns the name and the file of each imported module."""
    files = [
        (name, getattr(module, "__dict__", {}).get("__file__"))
        for name, module in list(sys.modules.items())
    ]
    return [(name, path) for name, path in files if isinstance(path, str) and os.path.isabs(path)]


def _shared_libraries() -> set[str]:
    """Returns the files of the native libraries that this process has loaded."""
    try:
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    except OSError:
        return set()
    return {line.split(None, 5)[-1] for line in lines if " r-xp " in line and " /" in line}


def current() -> Relocation | None:
    """Returns the installed Relocation, or None outside a comparison of source trees."""
    return next((finder for finder in sys.meta_path if isinstance(finder, Relocation)), None)


def own_copy(path: str) -> str:
    """Returns this side's copy of a path. Outside a comparison, that is the path itself."""
    side = current()
    return side.own_copy(path) if side else path


def enter(tree: Tree | None, paths: Sequence[str] = ()) -> None:
    """Installs a Relocation for the tree, once. It first adds `paths` to the import path."""
    if tree is not None and current() is None:
        sys.path[1:1] = paths
        Relocation(tree).install()
