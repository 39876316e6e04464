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

from .protocol import Message, Tree, is_inside

_USUAL_ROOTS = ("", "src", "lib", "python")
_PACKAGE = os.path.dirname(os.path.realpath(__file__))


class Relocation:
    """An import finder that sends whatever is found in another tree to this side's copy."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        # A virtual environment may lie inside the repository, and is no part of any side.
        prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        self._exempt = [_PACKAGE, *(p for p in prefixes if not is_inside(tree.origin, p))]

    def _elsewhere(self, path: str) -> str | None:
        """This side's counterpart, if the path is in another tree."""
        real = os.path.realpath(path)
        if "-packages/" in real + "/" or any(is_inside(real, folder) for folder in self._exempt):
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

    def provenance(self) -> Message:
        """Where the project's modules came from, and any that are not this side's."""
        modules, foreign, installed = {}, [], {}
        built_here = self._installed_from_a_tree()
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str) or not os.path.isabs(path):
                continue
            if "-packages/" in path:
                if "." not in name and (name in built_here or self._tree_has(name)):
                    installed[name] = path
            elif self._elsewhere(path) and not self._borrowed(path):
                foreign.append(path)
            elif "." not in name and (is_inside(path, self._tree.root) or self._borrowed(path)):
                modules[name] = path
        foreign += [path for path in _libraries() if self._elsewhere(path)]
        return {"modules": {**modules, **installed}, "foreign": foreign[:20], "installed": installed}

    def _tree_has(self, name: str) -> bool:
        return any(
            os.path.exists(os.path.join(self._tree.root, root, file))
            for root in _USUAL_ROOTS
            for file in (f"{name}/__init__.py", f"{name}.py")
        )

    def _installed_from_a_tree(self) -> set[str]:
        """The top-level names of whatever `pip install .` has copied out of any of the trees."""
        names: set[str] = set()
        for folder in (entry for entry in sys.path if entry.endswith("-packages")):
            for note in map(Path, glob.glob(f"{glob.escape(folder)}/*.dist-info/direct_url.json")):
                with contextlib.suppress(OSError, ValueError, KeyError):
                    source = json.loads(note.read_text())
                    path = os.path.realpath(unquote(urlparse(source["url"]).path))
                    copied = "dir_info" in source and not source["dir_info"].get("editable")
                    if copied and is_inside(self._tree.own(path), self._tree.root):
                        files = note.with_name("RECORD").read_text().splitlines()
                        names.update(file.split("/")[0].split(".")[0] for file in files)
        return names


def _libraries() -> set[str]:
    try:
        lines = Path("/proc/self/maps").read_text(errors="replace").splitlines()
    except OSError:
        return set()
    return {line.split(None, 5)[-1] for line in lines if " r-xp " in line and " /" in line}


def current() -> Relocation | None:
    return next((finder for finder in sys.meta_path if isinstance(finder, Relocation)), None)


def enter(tree: Message | None, paths: Sequence[str] = ()) -> None:
    if tree is not None and current() is None:
        sys.path[1:1] = paths
        Relocation(Tree(**tree)).install()
