"""Reads the limits that a container or a batch system has put on this process."""

from __future__ import annotations

import functools
from pathlib import Path

_ROOT = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_NO_LIMIT_BYTES = 1 << 60  # version 1 writes a huge number to mean "no limit"


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def counters(path: Path) -> dict[str, int]:
    """Reads a file of `name count` lines. It is empty if the file cannot be read."""
    words = _words(path)
    return {name: int(count) for name, count in zip(words[::2], words[1::2]) if count.isdigit()}


@functools.cache
def _folders(controller: str, root: Path, membership: Path) -> list[Path]:
    """Returns the folders of this process's cgroup and of its ancestors, in version 1 or 2."""
    folders = []
    for line in _words(membership):
        # A line is `ID:CONTROLLERS:PATH`. In version 2, CONTROLLERS is empty.
        controllers, _, path = line.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            cgroup = Path(path.lstrip("/"))
            folders += [root / controllers / part for part in (cgroup, *cgroup.parents)]
    return [folder for folder in folders if folder.is_dir()]


def cpu_quota(root: Path = _ROOT, membership: Path = _MEMBERSHIP) -> float | None:
    """Returns how many CPUs' worth of time this process may use, or None if there is no limit."""
    quotas = []
    for folder in _folders("cpu", root, membership):
        words = _words(folder / "cpu.max") or [
            *_words(folder / "cpu.cfs_quota_us"),
            *_words(folder / "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and words[0].isdigit():
            quotas.append(int(words[0]) / int(words[1]))
    return min(quotas, default=None)


def memory_room(root: Path = _ROOT, membership: Path = _MEMBERSHIP) -> int | None:
    """Returns how many more bytes the cgroup may use, or None if there is no limit.

    Cached files count as free, because the kernel drops them when it needs the memory.
    """
    free_bytes = []
    for folder in _folders("memory", root, membership):
        for limit_file, usage_file, prefix in (
            ("memory.max", "memory.current", ""),
            ("memory.high", "memory.current", ""),  # above it, processes are slowed down
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
        ):
            limit = _words(folder / limit_file)
            if limit and limit[0].isdigit() and int(limit[0]) < _NO_LIMIT_BYTES:
                stat = counters(folder / "memory.stat")
                cached = sum(stat.get(f"{prefix}{age}_file", 0) for age in ("active", "inactive"))
                used = sum(map(int, _words(folder / usage_file)))  # 0 if the file is missing
                free_bytes.append(max(0, int(limit[0]) - used + cached))
    return min(free_bytes, default=None)
