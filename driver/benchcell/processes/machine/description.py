"""Describes the machine and the software that a cell ran on, and what makes it less precise."""

from __future__ import annotations

import contextlib
import functools
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from benchcell_child.contract import system
from benchcell_child.contract.messages import Build, Finished

from . import cgroups, cpus

_CPUS = Path("/sys/devices/system/cpu")
_CHIP_NAME_ON_MACOS = ("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string")
_can_fix_memory_layout = functools.cache(system.can_fix_memory_layout)


@functools.cache
def hardware() -> dict[str, Any]:
    """Returns this machine's name, operating system, CPU model and number of usable CPUs."""
    cpu = platform.machine()
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                cpu = line.partition(":")[2].strip()
                break
    if sys.platform == "darwin":
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            cpu = subprocess.check_output(_CHIP_NAME_ON_MACOS, text=True).strip() or cpu
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": cpu,
        "cpus": cpus.usable_count(),
    }


def describe(build: Build | None, report: Finished | None) -> dict[str, Any]:
    """Returns a record's `machine` field. `build` is None if no interpreter started."""
    description = {
        **hardware(),
        "accelerator": report.device_name if report else None,
        "python": build.python if build else None,
        "torch": build.torch if build else None,
    }
    if report and report.device.uuid:
        description["accelerator_uuid"] = report.device.uuid
    if report and report.device.driver:
        description["accelerator_driver"] = report.device.driver
    if build and not _can_fix_memory_layout():
        description["address_randomisation"] = True
    if build and build.libraries:
        description["libraries"] = build.libraries
    return description


def precision_problems(root: Path = _CPUS) -> list[str]:
    """Returns a sentence for each setting that makes times less precise, with its fix."""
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
