"""Finds the children and descendants of a process."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

# The kernel's list is preferred. psutil reads every process, which would disturb the timing.
KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def children(pid: int) -> list[int]:
    """Returns the pids of a process's children, or none if it has gone."""
    if not KERNEL_LISTS_CHILDREN:
        import psutil

        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children()]
        return []
    pids: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                pids += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_bytes().split())
    return pids


def descendants(pid: int) -> list[int]:
    """Returns the pids of a process's children, their children, and so on."""
    pids = children(pid)
    for parent in pids:  # the list grows as it is walked
        pids += [child for child in children(parent) if child not in pids]
    return pids
