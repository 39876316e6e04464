"""Where a cell ran."""

from __future__ import annotations

import contextlib
import functools
import platform
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from benchcell_child.protocol import Message

from ..supervision import cpus
from .records import Record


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


def kinds_of_machine(records: Iterable[Record]) -> list[str]:
    """The hardware behind the records that have a time. Two hosts alike are one kind."""
    machines = [record.machine for record in records if record.machine and record.time_s]
    kinds = {f"{one.get('cpu')}, {one.get('cpus')} CPUs": None for one in machines}
    accelerators = {str(one["accelerator"]): None for one in machines if one.get("accelerator")}
    return [*kinds, *(accelerators if len(accelerators) > 1 else ())]


def describe(build: Message | None = None, report: Message | None = None) -> dict[str, Any]:
    return {
        **hardware(),
        "accelerator": report["device_name"] if report else None,
        "python": build["python"] if build else None,
        "torch": build["torch"] if build else None,
        **({"libraries": build["libraries"]} if build and build["libraries"] else {}),
    }
