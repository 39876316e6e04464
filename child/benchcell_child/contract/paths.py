"""Answers the questions about paths that both the driver and the child ask."""

from __future__ import annotations

import hashlib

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
            return bytes_digest(file.read())
    except OSError:
        return "missing"


def is_inside(path: str, folder: str) -> bool:
    """Returns whether `path` is `folder` or is under it. Links are not followed."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")
