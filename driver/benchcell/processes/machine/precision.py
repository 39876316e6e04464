"""Finds the settings of this machine that make times less precise."""

from __future__ import annotations

import contextlib
from pathlib import Path

from benchcell_child.contract import system

from . import cgroups, cpus

_CPUS = Path("/sys/devices/system/cpu")


def problems(root: Path = _CPUS) -> list[str]:
    """Returns a sentence for each such setting, which says what to do about it."""
    allowed = cpus.allowed()
    if not allowed:
        return ["threads cannot be pinned to CPUs here, so they may move between unlike cores"]
    found = []
    if governors := _values(root, allowed, "cpufreq/scaling_governor") - {"performance"}:
        found.append(
            f"the CPU governor is {', '.join(sorted(governors))}, so the clock follows the load; "
            "`cpupower frequency-set -g performance` keeps it up"
        )
    if any(not cpu.isdigit() for cpu in _values(root, allowed, "topology/thread_siblings_list")):
        found.append(
            "hyperthreads are on, so another program can share a core with the timed one; "
            "keep the machine idle, or turn them off"
        )
    if (quota := cgroups.cpu_quota()) is not None and quota < len(allowed):
        found.append(
            f"a quota allows only {quota:g} of the {len(allowed)} CPUs, and the kernel pauses "
            "processes that exceed it; give the container whole CPUs (--cpuset-cpus)"
        )
    if not system.can_fix_memory_layout():
        found.append(
            "address randomisation cannot be switched off, so cells with different `env` or "
            "`python` can differ by more than their interval allows; Docker's default seccomp "
            "profile forbids it"
        )
    return found


def _values(root: Path, cpu_numbers: list[int], name: str) -> set[str]:
    """Returns the different contents that one file has for these CPUs."""
    values = set()
    for cpu in cpu_numbers:
        with contextlib.suppress(OSError):
            values.add((root / f"cpu{cpu}" / name).read_text().strip())
    return values
