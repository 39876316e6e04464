"""Reads the sizes of the CPU's caches, to know how much data pushes everything else out of them."""

from __future__ import annotations

import contextlib
from pathlib import Path

_CPUS = Path("/sys/devices/system/cpu")
_UNKNOWN_BYTES = 64 << 20
_UNITS = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}


def bytes_within_reach(threads: int, cpus: Path = _CPUS) -> int:
    """Returns the most data that the caches of this many threads can hold together."""
    sizes: dict[str, dict[str, int]] = {}  # by level, and then by the CPUs that share the cache
    for cache in cpus.glob("cpu[0-9]*/cache/index*"):
        with contextlib.suppress(OSError, ValueError, KeyError, IndexError):
            level, size, sharers = (
                (cache / name).read_text().strip() for name in ("level", "size", "shared_cpu_list")
            )
            sizes.setdefault(level, {})[sharers] = int(size[:-1]) * _UNITS[size[-1]]
    total = sum(sum(sorted(level.values())[-threads:]) for level in sizes.values())
    return total or _UNKNOWN_BYTES
