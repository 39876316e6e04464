"""Picks the least busy CPUs, and keeps other benchcell runs off them."""

from __future__ import annotations

import contextlib
import errno
import functools
import math
import os
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from . import cgroups
from .launch_context import LaunchContext

_LOAD_SAMPLE_S = 0.05
_LOAD_KEEPS_S = 10.0
_LONGEST_WAIT_S = 120.0  # the run that holds the CPUs may be suspended


def allowed() -> list[int]:
    """Empty where threads cannot be pinned."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def usable_count() -> int:
    count = len(allowed()) or os.cpu_count() or 1
    quota = cgroups.cpu_quota()
    return count if quota is None else max(1, min(count, math.floor(quota)))


@functools.cache
def _core(cpu: int) -> str:
    try:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(cpu)


def _lock(name: str) -> socket.socket | None:
    """A name in Linux's abstract socket space: no file, any user, and free when its holder dies."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0benchcell-{name}")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            lock.close()
            return None
    return lock


class Cpus:
    def __init__(self, notice: Callable[[str], None], here: LaunchContext | None = None) -> None:
        self._notice = notice
        self._here = here or LaunchContext()
        self._ranking: list[int] = []
        self._ranked_at = -math.inf

    def _least_busy_first(self) -> list[int]:
        if time.monotonic() - self._ranked_at > _LOAD_KEEPS_S:
            import psutil

            load = dict(enumerate(psutil.cpu_percent(_LOAD_SAMPLE_S, percpu=True)))
            # Coarse steps keep a run where it is. CPU 0 serves most interrupts.
            ranked = sorted(allowed(), key=lambda cpu: (load.get(cpu, 0) // 34, cpu == 0, cpu))
            first_of_core = {_core(cpu): cpu for cpu in reversed(ranked)}
            self._ranking = sorted(ranked, key=lambda cpu: first_of_core[_core(cpu)] != cpu)
            self._ranked_at = time.monotonic()
        return self._ranking

    @contextlib.contextmanager
    def claim(self, count: int, device: str) -> Iterator[tuple[list[int], bool]]:
        """The CPUs to time on, and whether this run has them and the device to itself."""
        if not allowed():
            yield [], True
            return
        count = min(count, len(allowed()))
        started, told = time.monotonic(), False
        while self._here.cancelled or time.monotonic() - started < _LONGEST_WAIT_S:
            self._here.raise_if_cancelled()
            with contextlib.ExitStack() as locks:
                if cpus := self._try(count, device, locks):
                    yield cpus, True
                    return
            if not told and time.monotonic() - started > 5:
                self._notice("waiting for CPUs or a device that another benchcell run is timing on")
                told = True
            time.sleep(0.005 + os.getpid() % 7 / 1000)  # unequal, so that two runs fall out of step
        yield self._least_busy_first()[:count], False

    @contextlib.contextmanager
    def reserve(self, device: str) -> Iterator[None]:
        """An accelerator for a whole group: compiling on it disturbs another worker's turns."""
        with contextlib.ExitStack() as locks:
            if device != "cpu" and allowed():
                while (lock := _lock(f"whole-{_physical(device)}")) is None:
                    self._here.raise_if_cancelled()
                    time.sleep(0.05)
                locks.enter_context(lock)
            yield

    def _try(self, count: int, device: str, locks: contextlib.ExitStack) -> list[int]:
        if device != "cpu":
            if (lock := _lock(_physical(device))) is None:
                return []
            locks.enter_context(lock)
        cpus = []
        for cpu in self._least_busy_first():
            if lock := _lock(f"cpu-{cpu}"):
                locks.enter_context(lock)
                cpus.append(cpu)
                if len(cpus) == count:
                    return cpus
        return []


def _physical(device: str) -> str:
    kind, _, index = device.partition(":")
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",") if kind == "cuda" else []
    number = int(index or 0)
    return f"{kind}-{(visible[number] if number < len(visible) else '') or number}"
