"""Picks the least busy CPUs, confines processes to them, and keeps other runs off them."""

from __future__ import annotations

import contextlib
import errno
import functools
import math
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import cgroups, gpus, process_tree
from .launch_context import LaunchContext

_LOAD_SAMPLE_S = 0.05
_LOAD_VALID_S = 10.0  # after this long, the load is sampled again
_QUIET_WAIT_S = 5.0  # a longer wait gets a notice
_LONGEST_WAIT_S = 120.0  # the wait is limited because the run that has the CPUs may be suspended


def allowed() -> list[int]:
    """Returns the CPUs that this process may run on, or none if threads cannot be pinned."""
    return sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []


def usable_count() -> int:
    """Returns how many CPUs this process can keep busy, given its affinity and its quota."""
    count = len(allowed()) or os.cpu_count() or 1
    quota = cgroups.cpu_quota()
    return count if quota is None else max(1, min(count, math.floor(quota)))


@functools.cache
def _core(cpu: int) -> str:
    """Returns a key that is the same for all the hyperthreads of one physical core."""
    try:
        return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return str(cpu)


def _load_levels() -> dict[int, int]:
    """Samples the load of each allowed CPU. Level 0 is idle.

    Load is rounded to three levels, so that small changes do not move a run to other CPUs.
    """
    import psutil

    load = dict(enumerate(psutil.cpu_percent(_LOAD_SAMPLE_S, percpu=True)))
    return {cpu: int(load.get(cpu, 0) // 34) for cpu in allowed()}


def _core_levels() -> dict[tuple[int, ...], int]:
    """Returns the allowed CPUs of each physical core, with the load of the busiest of them."""
    levels = _load_levels()
    cores: dict[str, list[int]] = {}
    for cpu in levels:
        cores.setdefault(_core(cpu), []).append(cpu)
    return {tuple(core): max(levels[cpu] for cpu in core) for core in cores.values()}


def physical_cores() -> list[tuple[int, ...]]:
    """Returns the CPUs of each core, the least busy first, for as many as the quota allows."""
    levels = _core_levels()
    return sorted(levels, key=lambda core: (levels[core], 0 in core, core))[: usable_count()]


def idle_core_count() -> int:
    """Returns how many of the physical cores that this process may run on are idle now."""
    return list(_core_levels().values()).count(0)


@contextlib.contextmanager
def running_on(cpus: Sequence[int]) -> Iterator[None]:
    """Keeps this thread on these CPUs inside the block. A process that it starts stays on them."""
    before = allowed()
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def confine(pid: int, cpus: Sequence[int]) -> None:
    """Moves every thread of a process, and of its descendants, to these CPUs."""
    for process in (pid, *process_tree.descendants(pid)):
        with contextlib.suppress(OSError):  # it may have ended
            for thread in os.listdir(f"/proc/{process}/task"):
                with contextlib.suppress(ProcessLookupError):
                    os.sched_setaffinity(int(thread), cpus)


def _lock(name: str) -> socket.socket | None:
    """Takes a machine-wide lock, or returns None if another process holds it.

    The lock is a name in Linux's abstract socket namespace. It needs no file, works across users,
    and is released when its holder dies.
    """
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0benchcell-{name}")
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            lock.close()
            return None
    return lock


class Cpus:
    """Hands out CPUs and devices, so that two runs on one machine never time on the same one."""

    def __init__(self, notice: Callable[[str], None], context: LaunchContext | None = None) -> None:
        self._notice = notice
        self._context = context or LaunchContext()
        self._ranking: list[int] = []
        self._ranked_at = -math.inf

    def _least_busy_first(self) -> list[int]:
        """Ranks the CPUs by load, with one hyperthread of every core before any second one."""
        has_moved = sorted(self._ranking) != allowed()  # as a job does between groups
        if has_moved or time.monotonic() - self._ranked_at > _LOAD_VALID_S:
            levels = _load_levels()
            # CPU 0 comes last in its level, because it handles most interrupts.
            ranked = sorted(levels, key=lambda cpu: (levels[cpu], cpu == 0, cpu))
            first_of_core = {_core(cpu): cpu for cpu in reversed(ranked)}
            self._ranking = sorted(ranked, key=lambda cpu: first_of_core[_core(cpu)] != cpu)
            self._ranked_at = time.monotonic()
        return self._ranking

    @contextlib.contextmanager
    def claim(self, count: int, device: str) -> Iterator[tuple[list[int], bool]]:
        """Yields the CPUs to time on, and whether this run has them and the device to itself.

        It waits for other runs. If that takes too long, it shares the CPUs with them.
        """
        if not allowed():
            yield [], True
            return
        count = min(count, len(allowed()))
        started, notified = time.monotonic(), False
        # Work that can be cancelled waits for as long as it takes, and so never shares CPUs.
        can_be_cancelled = self._context.cancelled is not None
        while can_be_cancelled or time.monotonic() - started < _LONGEST_WAIT_S:
            self._context.raise_if_cancelled()
            with contextlib.ExitStack() as locks:
                if cpus := self._try_to_lock(count, device, locks):
                    yield cpus, True
                    return
            if not notified and time.monotonic() - started > _QUIET_WAIT_S:
                self._notice("waiting for CPUs or a device that another benchcell run is timing on")
                notified = True
            # The pause differs between processes, so that two runs do not keep colliding.
            time.sleep(0.005 + os.getpid() % 7 / 1000)
        yield self._least_busy_first()[:count], False

    @contextlib.contextmanager
    def reserve(self, device: str) -> Iterator[None]:
        """Locks an accelerator while a whole group is measured.

        Compiling on a device would disturb another cluster worker that is timing on it.
        """
        with contextlib.ExitStack() as locks:
            if device != "cpu" and allowed():
                while (lock := _lock(f"whole-{gpus.physical_name(device)}")) is None:
                    self._context.raise_if_cancelled()
                    time.sleep(0.05)
                locks.enter_context(lock)
            yield

    def _try_to_lock(self, count: int, device: str, locks: contextlib.ExitStack) -> list[int]:
        """Locks the device and `count` CPUs, and returns the CPUs. Returns none if it cannot."""
        if device != "cpu":
            if (lock := _lock(gpus.physical_name(device))) is None:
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
