"""Loads the user's code, and says which files it came from."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

from ..contract.catalogue import split_file_reference, split_module_reference
from ..contract.paths import file_digest, is_installed
from ..failures import NotFound

SCRATCH = str(Path(__file__).parents[3])  # it holds this copy of the package, and every cache
_MOST_FILES = 5000


def load_function(reference: str, folder: str = "") -> Callable[..., Any]:
    """The function behind `FILE.py:FUNCTION` or `py:package.module:function`."""
    if in_file := split_file_reference(reference):
        module, name = _load_file(Path(in_file[0])), in_file[1]
    else:
        module_name, name = split_module_reference(reference) or ("", "")
        if folder:
            sys.path.append(folder)
        try:
            module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if not f"{module_name}.".startswith(f"{error.name}."):
                raise
            raise NotFound(f"{error}; add its folder to `pythonpath`") from None
    function = getattr(module, name, None)
    if not callable(function):
        near = get_close_matches(name, [n for n, v in vars(module).items() if callable(v)], 1)
        hint = f"; did you mean {near[0]!r}?" if near else ""
        raise NotFound(f"{module.__file__} has no function {name!r}{hint}")
    return function  # type: ignore[no-any-return]


def _load_file(path: Path) -> ModuleType:
    """Imports a file as `python FILE` would see it: with its neighbours importable."""
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    name = path.stem.replace(".", "_")
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # From the source: a cached .pyc can outlive an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def user_files() -> dict[str, str]:
    """A digest of each imported file that is not torch's, an installed library's, or generated."""
    ours = (sysconfig.get_path("stdlib"), SCRATCH, sys.modules["torch"].__path__[0])
    skipped = tuple(folder + os.sep for folder in ours)
    found: dict[str, str] = {}
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(path, str) or is_installed(path) or path.startswith(skipped):
            continue
        if os.path.isabs(path) and os.path.isfile(path) and len(found) < _MOST_FILES:
            found[path] = file_digest(path)
    return found


def build_stamp(torch: ModuleType) -> int:
    """Tells apart two local builds of one commit."""
    libraries = (Path(torch.__path__[0]) / "lib").glob("libtorch*")
    return sum(library.stat().st_size for library in libraries)
