"""Makes a side of a comparison import its own code, and finds out when it has not.

An editable install, PYTHONPATH or a model's own `sys.path` edit can all point at another tree.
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
from .loading import is_in_scratch

_USUAL_ROOTS = ("", "src", "lib", "python")


class Relocation:
    """An import finder that sends whatever is found in another tree to this side's copy."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # A virtual environment may lie inside the repository, and is no part of any side.
        prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        self._exempt = [prefix for prefix in prefixes if not is_inside(tree.origin, prefix)]

    def _elsewhere(self, path: str) -> str | None:
        """This side's counterpart, if the path is in another tree."""
        real = os.path.realpath(path)
        if is_installed(real) or any(is_inside(real, folder) for folder in self._exempt):
            return None
        in_checkout = any(is_inside(real, folder) for folder in self._tree.checkout_dirs)
        if is_in_scratch(real) and not in_checkout:
            return None
        own = self._tree.own(real)
        return None if own == real else own

    def _borrowed(self, path: str) -> bool:
        return any(is_inside(os.path.realpath(path), lent) for lent in self._tree.borrowed)

    def install(self) -> None:
        sys.path[:] = [self._elsewhere(entry) or entry for entry in sys.path]
        sys.path += [self._tree.own(os.path.dirname(path)) for path in self._tree.borrowed]
        if paths := os.environ.get("PYTHONPATH"):
            own = [self._elsewhere(entry) or entry for entry in paths.split(os.pathsep)]
            os.environ["PYTHONPATH"] = os.pathsep.join(own)
        sys.meta_path.insert(0, self)
        if os.path.isdir(folder := self._elsewhere(os.getcwd()) or os.getcwd()):
            os.chdir(folder)
        else:
            os.chdir(self._tree.root)

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        finders = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec is None or not spec.has_location or spec.origin is None:
            return spec  # a namespace package's modules come through here one by one
        own = self._elsewhere(spec.origin)
        if own is None or self._borrowed(spec.origin):
            return spec
        if os.path.exists(own):
            return importlib.util.spec_from_file_location(name, own)
        # It may have been a package there and a single file here, or the other way round.
        home = Path(own).parents[1 if spec.submodule_search_locations else 0]
        spec = importlib.machinery.PathFinder.find_spec(name, [str(home)])
        if spec is None:
            raise ModuleNotFoundError(f"No module named {name!r} on this side", name=name)
        return spec

    def provenance(self) -> Provenance:
        """Where the project's modules came from, and any that are not this side's."""
        modules: dict[str, str] = {}
        installed: dict[str, str] = {}
        foreign, own_code = [], False
        for name, path in [*_module_files(), *(("", path) for path in _libraries())]:
            top = name.partition(".")[0]
            if is_installed(path):
                installed.setdefault(top, path)
            elif self._borrowed(path):
                modules.setdefault(top, path)
            elif self._elsewhere(path):
                foreign.append(path)
            elif is_inside(path, self._tree.root) and not path.startswith(tuple(self._exempt)):
                modules.setdefault(top, path)
                own_code = True
        ours = self._installed_from_a_tree() | self._packages_in_tree(deep=not own_code)
        installed = {name: path for name, path in installed.items() if name and name in ours}
        return Provenance(
            modules={name: path for name, path in {**modules, **installed}.items() if name},
            foreign=tuple(foreign[:20]),
            installed=installed,
            own_code=own_code or any(is_inside(p, self._tree.root) for p in installed.values()),
        )

    def _packages_in_tree(self, deep: bool) -> set[str]:
        """A deep search also finds vendored copies, so it is for when nothing else was found."""
        names = set()
        for root in (*_USUAL_ROOTS, *(("*", "*/*", "*/*/src") if deep else ())):
            folder = os.path.join(glob.escape(self._tree.root), root)
            for init in map(Path, glob.glob(f"{folder}/*/__init__.py")):
                if not (init.parents[1] / "__init__.py").exists():
                    names.add(init.parent.name)
            if root in _USUAL_ROOTS:
                names.update(Path(file).stem for file in glob.glob(f"{folder}/*.py"))
        return names

    def _installed_from_a_tree(self) -> set[str]:
        """The top-level names of whatever `pip install .` has copied out of any of the trees."""
        names: set[str] = set()
        for folder in (entry for entry in sys.path if is_installed(entry)):
            for note in map(Path, glob.glob(f"{glob.escape(folder)}/*.dist-info/direct_url.json")):
                with contextlib.suppress(OSError, ValueError, KeyError):
                    source = json.loads(note.read_text())
                    path = os.path.realpath(unquote(urlparse(source["url"]).path))
                    copied = "dir_info" in source and not source["dir_info"].get("editable")
                    if copied and is_inside(self._tree.own(path), self._tree.root):
                        files = note.with_name("RECORD").read_text().splitlines()
                        names.update(file.split("/")[0].split(".")[0] for file in files)
        return names


def _module_files() -> list[tuple[str, str]]:
    files = [
        (name, getattr(m, "__dict__", {}).get("__file__")) for name, m in [*sys.modules.items()]
    ]
    return [(name, path) for name, path in files if isinstance(path, str) and os.path.isabs(path)]


def _libraries() -> set[str]:
    try:
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    except OSError:
        return set()
    return {line.split(None, 5)[-1] for line in lines if " r-xp " in line and " /" in line}


def current() -> Relocation | None:
    return next((finder for finder in sys.meta_path if isinstance(finder, Relocation)), None)


def enter(tree: Tree | None, paths: Sequence[str] = ()) -> None:
    if tree is not None and current() is None:
        sys.path[1:1] = paths
        Relocation(tree).install()
