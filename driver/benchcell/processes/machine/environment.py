"""Builds the environment variables that a template or a child starts with."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from benchcell_child.contract.catalogue import (
    CACHE_VARIABLES,
    COMPILER_DEFAULTS,
    DISABLED_CACHE_VARIABLES,
    TORCH_VARIABLE_PREFIXES,
)

from ...cells import Side

_THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_TEMP_FOLDERS = ("TMPDIR", "TEMP", "TMP")
# These would bind OpenMP's threads to other CPUs than the ones that benchcell pins them to.
_CPU_BINDINGS = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_NOT_INHERITED = (*_CPU_BINDINGS, *DISABLED_CACHE_VARIABLES)
_DEFAULTS = {
    "PYTHONHASHSEED": "0",  # with address randomisation off, templates get the same memory layout
    **COMPILER_DEFAULTS,
}
# The variables that benchcell sets itself, so that a manifest's `env` may not.
RESERVED = (*_THREAD_COUNTS, *CACHE_VARIABLES, *_TEMP_FOLDERS)
_SECRET_WORDS = ("TOKEN", "SECRET", "PASSWORD", "KEY", "CREDENTIAL", "AUTH", "URL")


def private_folders(cache: Path, temp: Path) -> dict[str, str]:
    """Returns the variables that put every compiler cache and temp file in these folders."""
    return {
        **{name: str(cache / folder) for name, folder in CACHE_VARIABLES.items()},
        **dict.fromkeys(_TEMP_FOLDERS, str(temp)),
    }


def for_side(side: Side, folder: Path, inherited: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment of a side's template, whose own files go in `folder`."""
    env = dict(_DEFAULTS)
    env.update({name: value for name, value in inherited.items() if name not in _NOT_INHERITED})
    env.update(side.env)
    # A template is safe to fork only if it has one thread.
    env.update(dict.fromkeys(_THREAD_COUNTS, "1"))
    env.update(private_folders(folder / "cache", folder))
    if side.tree and (libraries := env.get("LD_LIBRARY_PATH")):
        env["LD_LIBRARY_PATH"] = os.pathsep.join(map(side.tree.own, libraries.split(os.pathsep)))
    paths = [side.overlay.folder] if side.overlay else []
    paths += side.pythonpath
    if env.get("PYTHONPATH"):
        paths.append(env["PYTHONPATH"])
    if paths:
        env["PYTHONPATH"] = os.pathsep.join(paths)
    return env


def is_recordable(name: str) -> bool:
    """Returns whether a variable changes what torch does and is unlikely to hold a secret."""
    may_be_secret = any(word in name for word in _SECRET_WORDS)
    return name.startswith(TORCH_VARIABLE_PREFIXES) and not may_be_secret


def torch_variables(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Returns the variables that are recorded with a run: those that reach torch in a child."""
    ignored = (*RESERVED, *_NOT_INHERITED)
    return {
        name: value
        for name, value in sorted(variables.items())
        if is_recordable(name) and name not in ignored
    }
