"""Imports the user's functions, and lists the files that the user's code came from."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ..contract.catalogue import split_file_reference, split_module_reference
from ..contract.paths import SCRATCH_VARIABLE, file_digest, is_inside, is_installed
from ..failures import NotFound
from ..suggestions import closest_match, with_suggestion

# Read on import, because the user's code may change the environment later.
_SCRATCH = os.environ.get(SCRATCH_VARIABLE)
_MAX_FILES = 5000


def is_in_scratch(path: str) -> bool:
    """Returns whether a path is in the run's scratch folder, which has this code and the caches."""
    return _SCRATCH is not None and is_inside(path, _SCRATCH)


def load_function(reference: str, folder: str = "") -> Callable[..., Any]:
    """Returns the function that `FILE.py:FUNCTION` or `py:package.module:function` names.

    A `py:` module is looked for on the import path, and then in `folder`.
    """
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
                raise  # the module exists, but something that it imports does not
            raise NotFound(f"{error}; add its folder to `pythonpath`") from None
    function = getattr(module, name, None)
    if not callable(function):
        functions = [key for key, value in vars(module).items() if callable(value)]
        problem = f"{module.__file__} has no function {name!r}"
        raise NotFound(with_suggestion(problem, closest_match(name, functions)))
    return function  # type: ignore[no-any-return]


def _load_file(path: Path) -> ModuleType:
    """Imports a file with its folder on the import path, as `python FILE` does."""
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
    # Compile the source, because a cached .pyc misses an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module


def user_files() -> dict[str, str]:
    """Returns a hash of each file of the user's that has been imported, by path.

    The standard library, torch, installed packages and generated code are left out.
    """
    libraries = (sysconfig.get_path("stdlib"), sys.modules["torch"].__path__[0])
    digests: dict[str, str] = {}
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(path, str) or is_installed(path) or is_in_scratch(path):
            continue
        if any(is_inside(path, folder) for folder in libraries):
            continue
        if os.path.isabs(path) and os.path.isfile(path) and len(digests) < _MAX_FILES:
            digests[path] = file_digest(path)
    return digests


def build_stamp(torch: ModuleType) -> int:
    """Returns the total size of torch's libraries, to tell two builds of one commit apart."""
    libraries = (Path(torch.__path__[0]) / "lib").glob("libtorch*")
    return sum(library.stat().st_size for library in libraries)
