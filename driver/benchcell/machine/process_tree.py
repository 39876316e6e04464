"""Who descends from whom."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

# psutil reads every process on the machine to answer this, which is too slow to do in a turn.
_KERNEL_LISTS_CHILDREN = os.path.exists("/proc/thread-self/children")


def children(pid: int) -> list[int]:
    if not _KERNEL_LISTS_CHILDREN:
        import psutil

        with contextlib.suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children()]
        return []
    found: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_bytes().split())
    return found


def descendants(pid: int) -> list[int]:
    found = children(pid)
    for known in found:
        found += [child for child in children(known) if child not in found]
    return found
