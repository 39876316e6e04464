"""Answers the questions about paths that both the driver and the child ask."""

from __future__ import annotations

import hashlib
import os

# The variable in which the driver tells a child where the run's scratch folder is.
SCRATCH_VARIABLE = "BENCHCELL_SCRATCH"


def is_installed(path: str) -> bool:
    """Returns whether the path is in a folder of installed packages."""
    return "/site-packages/" in f"{path}/" or "/dist-packages/" in f"{path}/"


def bytes_digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def file_digest(path: str) -> str:
    """Returns a short hash of the file's contents, or "missing" if it cannot be read."""
    try:
        with open(path, "rb") as file:
            digest = hashlib.sha256()
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()[:16]
    except OSError:
        return "missing"


def file_stamp(path: str) -> str:
    """Returns the file's size and the time of its last change, or "missing". It reads nothing."""
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_size}-{status.st_mtime_ns}"


def is_inside(path: str, folder: str) -> bool:
    """Returns whether `path` is `folder` or is under it. Links are not followed."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")
