"""Checks that a machine has the libraries and the CPU features that a saved model needs."""

from __future__ import annotations

import platform
import re
import sys
from pathlib import Path
from typing import Any

from .runtimes import import_quietly


def cpu_features() -> set[str] | None:
    """Returns the CPU's flags as Linux names them, or None if they cannot be read."""
    try:
        with Path("/proc/cpuinfo").open() as lines:
            flags = next(line for line in lines if line.startswith(("flags", "Features")))
    except (OSError, StopIteration):
        return None
    return set(flags.partition(":")[2].split())


def release_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def require_machine(required: dict[str, Any]) -> None:
    """Raises RuntimeError, and names everything that is lacking."""
    problems = [_problem_with(name, wanted) for name, wanted in required["versions"].items()]
    if required["architecture"] not in (None, platform.machine()):
        problems.append(f"a {required['architecture']} CPU, and this is {platform.machine()}")
    features = cpu_features() if required["cpu_features"] else None
    if features is not None and (lacking := sorted(set(required["cpu_features"]) - features)):
        problems.append(f"a CPU with {', '.join(lacking)}")
    if any(problems):
        raise RuntimeError(f"this model needs {'; and '.join(filter(None, problems))}")


def _problem_with(name: str, wanted: str) -> str | None:
    """`wanted` is `==X.Y` or `>=X.Y`."""
    try:
        found = platform.python_version() if name == "python" else import_quietly(name).__version__
    except ImportError:
        return f"{name}{wanted}, which {sys.executable} does not have"
    release, needed = release_of(str(found)), release_of(wanted)
    fits = release == needed if wanted.startswith("==") else release >= needed
    return None if fits else f"{name}{wanted}, and this is {found}"
