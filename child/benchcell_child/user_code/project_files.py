"""Picks the project's own files from all those that a child has read."""

from __future__ import annotations

import contextlib
import os
import sys
from pathlib import Path

from ..contract.paths import is_inside, is_installed
from ..import_log import opened_files, sources
from . import relocation

_NOT_ON_A_DISK = ("/proc", "/sys", "/dev")


def files_read() -> dict[str, str]:
    """Returns the stamp of each file of the project that was read, as it was then, by path.

    The project is the working directory, the folders of the user's modules, the repositories
    around those, and in a comparison every side's tree.
    """
    side = relocation.current()
    tree = side.tree if side else None
    trees = (tree.origin, *tree.checkout_dirs) if tree else ()
    folders = set(map(os.path.dirname, sources.digests()))
    with contextlib.suppress(OSError):  # the model may be in a folder that it has removed
        folders.add(os.getcwd())
    roots = {*map(_repository_around, folders), *trees}
    # A Python environment may lie inside the project, or the project inside one.
    prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
    environments = [p for p in prefixes if not any(is_inside(root, p) for root in roots)]

    def is_projects(path: str) -> bool:
        if sources.is_in_scratch(path) and not (tree and tree.is_in_a_checkout(path)):
            return False
        if is_installed(path) or sources.is_in_standard_library(path) or sources.is_in_torch(path):
            return False
        if any(is_inside(path, folder) for folder in (*environments, *_NOT_ON_A_DISK)):
            return False
        is_special = os.path.exists(path) and not os.path.isfile(path)
        return not is_special and any(is_inside(path, root) for root in roots)

    return {
        path: stamp
        for path, stamp in opened_files.read_so_far().items()
        if is_projects(path) or is_projects(os.path.realpath(path))
    }


def _repository_around(folder: str) -> str:
    """Returns the top of the git repository that holds a folder, or else the folder."""
    around = (Path(folder), *Path(folder).parents)
    return next((str(top) for top in around if os.path.exists(top / ".git")), folder)
