"""Picks the least busy CPUs, confines processes to them, and keeps other runs off them."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from . import cgroups, gpus, locks, process_tree
from .launch_context import LaunchContext

_LOAD_SAMPLE_S = 0.05
_LOAD_VALID_S = 10.0  # after this long, the load is sampled again
_QUIET_WAIT_S = 5.0  # a longer wait gets a notice
_LONGEST_WAIT_S = 120.0  # the wait is limited because the run that has the CPUs may be suspended
_LONGEST_DEVICE_WAIT_S = 900.0  # longer, because a device is held for a whole group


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


class Cpus:
    """Hands out CPUs and devices, so that two runs on one machine never time on the same one."""

    def __init__(self, notice: Callable[[str], None], context: LaunchContext | None = None) -> None:
        self._notice = notice
        self._context = context or LaunchContext()
        self._ranking: list[int] = []
        self._ranked_at, self._idle_cores = -math.inf, 0
        self._shares_a_device = False

    def idle_cores(self) -> int:
        self._least_busy_first()
        return self._idle_cores

    def _least_busy_first(self) -> list[int]:
        """Ranks the CPUs by load, with one hyperthread of every core before any second one."""
        has_moved = sorted(self._ranking) != allowed()  # as a job does between groups
        if has_moved or time.monotonic() - self._ranked_at > _LOAD_VALID_S:
            levels = _load_levels()
            # CPU 0 comes last in its level, because it handles most interrupts.
            ranked = sorted(levels, key=lambda cpu: (levels[cpu], cpu == 0, cpu))
            first_of_core = {_core(cpu): cpu for cpu in reversed(ranked)}
            self._ranking = sorted(ranked, key=lambda cpu: first_of_core[_core(cpu)] != cpu)
            busy = {_core(cpu) for cpu in levels if levels[cpu]}
            self._idle_cores = min(len(first_of_core.keys() - busy), usable_count())
            self._ranked_at = time.monotonic()
        return self._ranking

    @contextlib.contextmanager
    def claim(self, count: int) -> Iterator[tuple[list[int], bool]]:
        """Yields the CPUs to time on, and whether this run has them and its device to itself.

        It waits for other runs. If that takes too long, it shares the CPUs with them.
        """
        count = min(count, len(allowed()))
        # The pause differs between processes, so that two runs do not keep colliding.
        deadline, pause_s = time.monotonic() + _LONGEST_WAIT_S, 0.005 + os.getpid() % 7 / 1000
        with contextlib.ExitStack() as held:
            for _ in self._attempts(
                deadline, pause_s, "CPUs that another benchcell run is timing on"
            ):
                if (cpus := self._try_to_lock(count, held)) is not None:
                    yield cpus, not self._shares_a_device
                    return
                held.close()
        yield self._least_busy_first()[:count], False

    @contextlib.contextmanager
    def reserve(self, devices: Iterable[tuple[str, Mapping[str, str]]]) -> Iterator[None]:
        """Locks accelerators while a whole group is measured.

        Compiling on a device would disturb another run that is timing on it. Each device is given
        by its name in torch, and the variables that the manifest sets for its children.
        """
        inherited = self._context.variables
        names = {gpus.physical_name(device, {**inherited, **env}) for device, env in devices}
        self._shares_a_device = False
        with contextlib.ExitStack() as held:
            for name in sorted(names):
                # Without the queue, a run that goes on to its next group would always come first.
                deadline = time.monotonic() + _LONGEST_DEVICE_WAIT_S
                with self._wait_for(f"queue-{name}", deadline) or contextlib.nullcontext():
                    if lock := self._wait_for(name, deadline):
                        held.enter_context(lock)
                    else:
                        self._notice("sharing the device with another run, which still holds it")
                        self._shares_a_device = True
            yield

    def _wait_for(self, name: str, deadline: float) -> locks.Lock | None:
        """Returns a device's lock as soon as it is free, or None if that takes too long."""
        attempts = self._attempts(deadline, 0.05, "a device that another benchcell run is using")
        file = gpus.device_file(name)
        return next(filter(None, (locks.take_with_file(name, file) for _ in attempts)), None)

    def _attempts(self, deadline: float, pause_s: float, subject: str) -> Iterator[None]:
        """Yields after each pause until the deadline. Work that can be cancelled has none."""
        notify_at = time.monotonic() + _QUIET_WAIT_S
        while True:
            self._context.raise_if_cancelled()
            yield
            if time.monotonic() > deadline and self._context.cancelled is None:
                return
            if time.monotonic() > notify_at:
                self._notice(f"waiting for {subject}")
                notify_at = math.inf
            time.sleep(pause_s)

    def _try_to_lock(self, count: int, held: contextlib.ExitStack) -> list[int] | None:
        """Locks `count` CPUs and returns them, or returns None if other runs have too many.

        Where threads cannot be pinned, it locks the whole machine and returns no CPUs.
        """
        if not allowed():
            if (lock := locks.take("machine")) is None:
                return None
            held.enter_context(lock)
            return []
        cpus = []
        for cpu in self._least_busy_first():
            if lock := locks.take(f"cpu-{cpu}"):
                held.enter_context(lock)
                cpus.append(cpu)
                if len(cpus) == count:
                    return cpus
        return None
