"""Reads how much memory is free, and how much a child and its descendants use."""

from __future__ import annotations

import contextlib
from pathlib import Path

import psutil

from . import cgroups, process_tree


def available() -> int:
    """Returns the bytes that are free, on the machine or in the cgroup, whichever is less."""
    free_in_cgroup = cgroups.memory_room()
    free: int = psutil.virtual_memory().available
    return free if free_in_cgroup is None else min(free, free_in_cgroup)


def held(pid: int) -> int:
    """Returns a process's resident bytes, without the pages of libraries and other files."""
    try:
        lines = Path(f"/proc/{pid}/status").read_bytes().splitlines()
    except OSError:
        lines = []
    kilobytes = [
        int(line.split()[1]) for line in lines if line.startswith((b"RssAnon", b"RssShmem"))
    ]
    if kilobytes:
        return sum(kilobytes) << 10
    with contextlib.suppress(psutil.Error):
        return int(psutil.Process(pid).memory_info().rss)
    return 0


def held_by_descendants(pid: int, limit: float) -> int:
    """Returns the bytes that a process's descendants use.

    Forked workers share most pages with their parent, so a plain sum is too high. Leaving shared
    pages out is slow, so it is done only when the plain sum exceeds `limit`.
    """
    pids = process_tree.descendants(pid)
    plain_sum = sum(map(held, pids))
    if plain_sum <= limit:
        return plain_sum
    total = 0
    for descendant in pids:
        with contextlib.suppress(psutil.Error):
            total += min(psutil.Process(descendant).memory_full_info().uss, held(descendant))
    return total


def kernel_oom_kills() -> int:
    """Returns how many processes the kernel has killed for lack of memory since it booted."""
    return cgroups.counters(Path("/proc/vmstat")).get("oom_kill", 0)
