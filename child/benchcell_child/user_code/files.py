"""Imports a Python file by its path, alone or as part of the package around it."""

from __future__ import annotations

import ast
import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from . import relocation


def import_file(path: Path) -> ModuleType:
    """Imports a file as `python FILE` does or, if it has relative imports, as `python -m` does."""
    folders = _package_folders(path)
    if not folders:
        if str(path.parent) not in sys.path:
            sys.path.insert(0, str(path.parent))
        return _import(path.stem, path, parent=None)
    # These go last, so that a module of the package cannot hide a library of the same name.
    for folder in (folders[0].parent, path.parent):
        sys.path.append(relocation.own_copy(str(folder)))
    package = None
    for folder in folders:
        package = _import(folder.name, Path(relocation.own_copy(str(folder))), package)
    return _import(path.stem, path, package)


def _package_folders(path: Path) -> list[Path]:
    """Returns the packages that hold the file, outermost first, if it has relative imports."""
    nodes = ast.walk(ast.parse(path.read_bytes(), str(path)))
    depth = max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)
    if depth == 0:
        return []
    folders = list(path.parents)[:-1]
    while depth < len(folders) and (folders[depth] / "__init__.py").exists():
        depth += 1
    return folders[:depth][::-1]


def _import(short_name: str, location: Path, parent: ModuleType | None) -> ModuleType:
    """Imports a file or a package's folder once. A name that is taken gets underscores added."""
    name = short_name.replace(".", "_")
    if parent:
        name = f"{parent.__name__}.{name}"
    elif _would_hide_a_library(name, location):
        name += "_"
    while name in sys.modules:
        if _is_from(sys.modules[name], location):
            return sys.modules[name]
        name += "_"
    spec = _spec(name, location)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if spec.origin and spec.loader:
        spec.loader.exec_module(module)
    if parent:
        setattr(parent, name.rpartition(".")[2], module)
    return module


def _would_hide_a_library(name: str, location: Path) -> bool:
    """Returns whether this is a plain folder, which Python ranks below a module of its name."""
    if not location.is_dir() or (location / "__init__.py").exists() or name in sys.modules:
        return False
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None


def _is_from(module: ModuleType, location: Path) -> bool:
    attributes = getattr(module, "__dict__", {})
    paths = [attributes.get("__file__"), *attributes.get("__path__", ())]
    return any(path and os.path.realpath(path) == os.path.realpath(location) for path in paths)


def _spec(name: str, location: Path) -> importlib.machinery.ModuleSpec:
    file = location / "__init__.py" if location.is_dir() else location
    if file.exists():
        spec = importlib.util.spec_from_file_location(name, file)
        assert spec is not None
        return spec
    namespace = importlib.machinery.ModuleSpec(name, None)
    namespace.submodule_search_locations = [str(location)]
    return namespace
