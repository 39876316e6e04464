"""How much memory is free, and how much a child and its descendants hold."""

from __future__ import annotations

import contextlib
from pathlib import Path

import psutil

from . import cgroups, process_tree


def available() -> int:
    room = cgroups.memory_room()
    free: int = psutil.virtual_memory().available
    return free if room is None else min(free, room)


def held(pid: int) -> int:
    """Resident bytes, less the pages of libraries and other files."""
    try:
        lines = Path(f"/proc/{pid}/status").read_bytes().splitlines()
    except OSError:
        lines = []
    if sizes := [int(x.split()[1]) for x in lines if x.startswith((b"RssAnon", b"RssShmem"))]:
        return sum(sizes) << 10
    with contextlib.suppress(psutil.Error):
        return int(psutil.Process(pid).memory_info().rss)
    return 0


def held_by_descendants(pid: int, limit: float) -> int:
    pids = process_tree.descendants(pid)
    quick = sum(map(held, pids))
    if quick <= limit:
        return quick
    # Forked workers share most pages with their parent. Telling which is slow, so it is done
    # only before a child would be blamed.
    total = 0
    for descendant in pids:
        with contextlib.suppress(psutil.Error):
            total += min(psutil.Process(descendant).memory_full_info().uss, held(descendant))
    return total


def kernel_oom_kills() -> int:
    return cgroups.counters(Path("/proc/vmstat")).get("oom_kill", 0)
