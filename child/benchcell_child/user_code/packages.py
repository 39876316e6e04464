"""Makes a side import the releases that it was given, and reports which it really imported."""

from __future__ import annotations

import functools
import importlib.machinery
import os
import re
import site
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ..contract.paths import is_inside
from ..contract.workload import Overlay

if TYPE_CHECKING:
    from importlib.metadata import Distribution

_overlay: Overlay | None = None
_named: tuple[str, ...] = ()  # the packages that this side, or one that it is compared with, names


class _OverlayFirst:
    """An import finder that takes some modules from the overlay, wherever else they are.

    The model's own folder comes first on the import path, and may hold the package's sources.
    """

    def __init__(self, folder: str, modules: set[str]) -> None:
        self._folder, self._modules = folder, modules

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> Any:
        if name not in self._modules:
            return None
        parent = os.path.join(self._folder, *name.split(".")[:-1])
        spec = importlib.machinery.PathFinder.find_spec(name, [parent])
        return spec if spec and spec.origin else None  # a namespace package has other parts too


def enter(overlay: Overlay | None) -> dict[str, str]:
    """Puts an overlay into effect. Returns the version of each package in it, by its name."""
    global _overlay
    if overlay is None:
        return {}
    _overlay, installed = overlay, _in_overlay(overlay)
    named = [name for name in overlay.named if name in installed]
    modules = {module for name in named for module in _modules_of(name, installed[name])}
    sys.meta_path.insert(0, _OverlayFirst(overlay.folder, modules))
    site.addsitedir(overlay.folder)  # PYTHONPATH has it already, but that ignores .pth files
    return {name: installed[name].version for name in sorted(installed)}


def follow(names: tuple[str, ...]) -> None:
    """Notes the packages that are being compared, whether or not this side has an overlay."""
    global _named
    _named = names


def evidence() -> dict[str, Any]:
    """Returns the version of each named or overlaid package that this process has imported.

    For a package that did not come from an installed release, it gives the path instead.
    """
    if not _named:
        return {}
    versions = {}
    for name in sorted({*_named, *(_in_overlay(_overlay) if _overlay else ())}):
        release = _find(name)
        for module, path in _imported(name):
            own = release and os.path.realpath(str(release.locate_file(module.replace(".", "/"))))
            # A single module's file has a suffix, and a package's is inside its folder.
            if release and own and os.path.realpath(path).startswith((f"{own}/", f"{own}.")):
                is_release = release.read_text("RECORD") or release.read_text("INSTALLER")
                versions[name] = release.version if is_release else path
            else:
                versions[name] = path
            break
    return {"packages": versions}


def path_in_named_package(path: str) -> str | None:
    """Returns a path such as `transformers/utils/hub.py`, if the file is in a compared package.

    torch never counts, because a cause inside it is reported at the line that calls it.
    """
    for name in _named:
        for module, location in _imported(name) if name != "torch" else ():
            if is_inside(path, location):
                folders_above = location.split("/")[: -1 - module.count(".")]
                return os.path.relpath(path, "/".join(folders_above))
    return None


def _imported(name: str) -> Iterator[tuple[str, str]]:
    """Yields each imported top-level module of a package, with its file or its folder."""
    for module in _modules_by_name(name):
        path = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
        if isinstance(path, str):
            is_package = os.path.basename(path).startswith("__init__.")
            yield module, os.path.dirname(path) if is_package else path


@functools.cache
def _modules_by_name(name: str) -> list[str]:
    return _modules_of(name, _find(name))


def _modules_of(name: str, release: Distribution | None) -> list[str]:
    """Returns a package's main modules. Some wheels also hold strays, such as `tests`."""
    files = [file.parts for file in (release and release.files) or ()]
    packages = {parts[:-1] for parts in files if parts[-1] == "__init__.py"}
    modules = set()
    for *folders, file in files:
        is_editable_hook = file.startswith(("__editable__", "_editable"))
        if file.endswith((".py", ".so")) and ".." not in folders and not is_editable_hook:
            # The outermost folder with an __init__.py; the ones above it are namespaces.
            outer = (folders[:n] for n in range(1, len(folders) + 1))
            package = next((parts for parts in outer if tuple(parts) in packages), None)
            modules.add(".".join(package or [*folders, file.partition(".")[0]]))
    namesakes = [module for module in modules if _canonical(module) == name]
    return namesakes or sorted(modules) or [name.replace("-", "_")]


def _in_overlay(overlay: Overlay) -> dict[str, Distribution]:
    from importlib.metadata import distributions

    return {_canonical(d.metadata["Name"]): d for d in distributions(path=[overlay.folder])}


def _find(name: str) -> Distribution | None:
    """Returns the installed package of this name, from the overlay if that has it."""
    from importlib.metadata import distributions

    path = [_overlay.folder, *sys.path] if _overlay else sys.path
    return next(iter(distributions(name=name, path=path)), None)


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
