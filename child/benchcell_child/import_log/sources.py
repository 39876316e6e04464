"""Keeps a digest of each of the user's files, as it was when it was read for import.

The driver compares the digests between a group's children, so that one result never mixes two
versions of a program. `--resume` compares them with the files as they are then.
"""

from __future__ import annotations

import functools
import importlib.machinery
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Callable
from types import CodeType
from typing import Any

import benchcell_child

from ..contract.paths import SCRATCH_VARIABLE, bytes_digest, file_digest, is_inside, is_installed

# Read on import, because the user's code may change the environment later.
_SCRATCH = os.environ.get(SCRATCH_VARIABLE)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_OWN_PACKAGE = benchcell_child.__path__[0]
_MAX_FILES = 5000
_COARSEST_FILE_TIME_S = 2.0  # some file systems round the times of files this much

_digests: dict[str, str] = {}


def is_in_scratch(path: str) -> bool:
    """Returns whether a path is in the run's scratch folder, which has this code and the caches."""
    return _SCRATCH is not None and is_inside(path, _SCRATCH)


def is_in_standard_library(path: str) -> bool:
    return is_inside(path, _STANDARD_LIBRARY) and not is_installed(path)


def is_in_torch(path: str) -> bool:
    return is_inside(path, sys.modules["torch"].__path__[0])


def is_users(path: str) -> bool:
    """Returns False for the standard library, torch, installed packages and generated code."""
    if is_installed(path) or is_in_standard_library(path) or is_in_torch(path):
        return False
    if is_inside(path, _OWN_PACKAGE) or is_in_scratch(os.path.realpath(path)):
        return False
    return os.path.isfile(path)


def digests() -> dict[str, str]:
    """Returns the digest of each file of the user's that has been imported, by path."""
    return dict(_digests)


def record_imported() -> None:
    """Records the modules that are imported already, whatever loader has read them."""
    for module in list(sys.modules.values()):
        path = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(path, str) and is_users(path):
            _record(path, file_digest(path))


def record_imports() -> None:
    """Records the modules that are imported already, and from now on each one as it is read."""
    record_imported()
    machinery: Any = importlib.machinery
    source, compiled = machinery.SourceFileLoader, machinery.SourcelessFileLoader
    extension = machinery.ExtensionFileLoader
    source.get_code = _recording_source(source.get_code)
    compiled.get_code = _recording_binary(compiled.get_code)
    extension.create_module = _recording_binary(extension.create_module)


def _record(path: str, digest: str) -> None:
    if len(_digests) < _MAX_FILES:
        _digests.setdefault(os.path.abspath(path), digest)


def _recording_source(get_code: Callable[..., CodeType]) -> Callable[..., CodeType]:
    """Wraps a loader's `get_code`, so that the code that runs is the code that was recorded."""

    @functools.wraps(get_code)
    def record_and_get_code(loader: Any, fullname: str) -> CodeType:
        if not is_users(loader.path):
            return get_code(loader, fullname)
        with open(loader.path, "rb") as file:
            source = file.read()
        _record(loader.path, bytes_digest(source))
        if _bytecode_is_newer(loader.path):
            return get_code(loader, fullname)
        code: CodeType = loader.source_to_code(source, loader.path)
        return code

    return record_and_get_code


def _recording_binary(load: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps the method with which a loader reads a file that is not source code."""

    @functools.wraps(load)
    def record_and_load(loader: Any, *args: Any, **kwargs: Any) -> Any:
        if is_users(loader.path):
            _record(loader.path, file_digest(loader.path))
        return load(loader, *args, **kwargs)

    return record_and_load


def _bytecode_is_newer(path: str) -> bool:
    """Returns whether the file's cached .pyc was written after the last change to the file.

    Python's own test looks only at the size and at the modification time in whole seconds, so it
    misses a quick edit, and a copy that keeps the time. No program can set back `st_ctime`.
    """
    try:
        written = os.stat(importlib.util.cache_from_source(path)).st_mtime
        return written > os.stat(path).st_ctime + _COARSEST_FILE_TIME_S
    except OSError:
        return False
