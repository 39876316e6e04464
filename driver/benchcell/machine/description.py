"""Describes the machine and the software that a cell ran on."""

from __future__ import annotations

import contextlib
import functools
import platform
from pathlib import Path
from typing import Any

from benchcell_child.contract.messages import Build

from . import cpus


@functools.cache
def hardware() -> dict[str, Any]:
    """Returns this machine's name, operating system, CPU model and number of usable CPUs."""
    cpu = platform.machine()
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                cpu = line.partition(":")[2].strip()
                break
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": cpu,
        "cpus": cpus.usable_count(),
    }


def describe(build: Build | None, accelerator: str | None) -> dict[str, Any]:
    """Returns a record's `machine` field. `build` is None if no interpreter started."""
    description = {
        **hardware(),
        "accelerator": accelerator,
        "python": build.python if build else None,
        "torch": build.torch if build else None,
    }
    if build and build.libraries:
        description["libraries"] = build.libraries
    return description


def build_facts(build: Build | None) -> dict[str, Any] | None:
    """Returns a build in the form that fingerprints hash. Saved runs depend on these keys."""
    return {"type": "booted", **vars(build)} if build else None
