"""Makes a side import the releases that it was given, and reports which it really imported."""

from __future__ import annotations

import importlib.machinery
import os
import site
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..contract.package_names import canonical, likely_modules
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


class _Misses:
    """The last import finder. It notes the modules that no other has found."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        self.names.add(name)


_misses = _Misses()


def enter(overlay: Overlay | None) -> dict[str, str]:
    """Puts an overlay into effect. Returns the version of each package in it, by its name."""
    global _overlay
    sys.meta_path.append(_misses)
    if overlay is None:
        return {}
    _overlay, installed = overlay, _in_overlay(overlay)
    named = [name for name in overlay.named if name in installed]
    modules = {module for name in named for module in _modules_of(name, installed[name])}
    sys.meta_path.insert(0, _OverlayFirst(overlay.folder, modules))
    for name in overlay.absent:  # Python then refuses to import its modules
        sys.modules.update(dict.fromkeys(_modules_of(name, _find(name))))  # type: ignore[arg-type]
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
    names = sorted({*_named, *(_in_overlay(_overlay) if _overlay else ())})
    found = {"packages": {name: version for name in names if (version := _imported_version(name))}}
    missed = {canonical(name) for name in _misses.names if name not in sys.modules}
    sought = [name for name in _named if likely_modules(name) & missed]
    return {**found, "packages_not_found": sought} if sought else found


def _imported_version(name: str) -> str | None:
    """Returns None if the package has not been imported."""
    release = _find(name)
    for module in _modules_of(name, release):
        file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
        if not isinstance(file, str):
            continue
        # Metadata that no installer wrote is a build's leftover in a source tree.
        if release and (release.read_text("RECORD") or release.read_text("INSTALLER")):
            own = os.path.realpath(str(release.locate_file(module.replace(".", "/"))))
            if os.path.realpath(file).startswith((f"{own}/", f"{own}.")):  # a package, or one file
                return release.version
        return os.path.dirname(file) if os.path.basename(file).startswith("__init__.") else file
    return None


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
    namesakes = [module for module in modules if canonical(module) == name]
    return namesakes or sorted(modules) or [name.replace("-", "_")]


def _in_overlay(overlay: Overlay) -> dict[str, Distribution]:
    from importlib.metadata import distributions

    return {canonical(d.metadata["Name"]): d for d in distributions(path=[overlay.folder])}


def _find(name: str) -> Distribution | None:
    """Returns the installed package of this name, from the overlay if that has it."""
    from importlib.metadata import distributions

    path = [_overlay.folder, *sys.path] if _overlay else sys.path
    return next(iter(distributions(name=name, path=path)), None)
