"""Where a cell ran."""

from __future__ import annotations

import contextlib
import functools
import platform
from pathlib import Path
from typing import Any

from benchcell_child.contract.channel import Message

from . import cpus


@functools.cache
def hardware() -> dict[str, Any]:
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


def describe(build: Message | None = None, report: Message | None = None) -> dict[str, Any]:
    return {
        **hardware(),
        "accelerator": report["device_name"] if report else None,
        "python": build["python"] if build else None,
        "torch": build["torch"] if build else None,
        **({"libraries": build["libraries"]} if build and build["libraries"] else {}),
    }
