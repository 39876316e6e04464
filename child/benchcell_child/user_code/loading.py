"""Imports the user's functions, and lists the files that the user's code came from."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ..contract.catalogue import split_file_reference, split_module_reference
from ..contract.suggestions import closest_match, with_suggestion
from ..failures import NotFound
from ..import_log import sources
from . import files


def load_function(reference: str, folder: str = "") -> Callable[..., Any]:
    """Returns the function that `FILE.py:FUNCTION` or `py:package.module:function` names.

    A `py:` module is looked for on the import path, and then in `folder`.
    """
    if in_file := split_file_reference(reference):
        module, name = files.import_file(Path(in_file[0])), in_file[1]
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


def user_files() -> dict[str, str]:
    """Returns a digest of each file of the user's, as it was when it was imported, by path."""
    return sources.digests()


def build_stamp(torch: ModuleType) -> int:
    """Returns the total size of torch's libraries, to tell two builds of one commit apart."""
    libraries = (Path(torch.__path__[0]) / "lib").glob("libtorch*")
    return sum(library.stat().st_size for library in libraries)
