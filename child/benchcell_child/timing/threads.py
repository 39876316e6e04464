"""Sets torch's thread count, and pins each of its threads to a CPU."""

from __future__ import annotations

import contextlib
import itertools
import os
import sys
import threading
from collections.abc import Sequence

import torch

from ..contract import system


def _is_monitor(thread: threading.Thread) -> bool:
    """Whether it is tqdm's monitor. Compilers leave one behind, which only ever redraws a bar."""
    return type(thread).__name__ == "TMonitor"


def other_python_threads() -> list[threading.Thread]:
    this = threading.current_thread()
    return [one for one in threading.enumerate() if one is not this and not _is_monitor(one)]


def is_alone() -> bool:
    """Whether the process has no descendant and no other thread that could use a CPU."""
    threads = len(system.thread_ids()) - sum(map(_is_monitor, threading.enumerate()))
    return sys.platform == "linux" and threads == 1 and not system.has_descendants()


def tell_libraries(count: int) -> None:
    """Sets the variables from which libraries take their thread counts as they are imported."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(count)))


class Threads:
    """Torch's main thread and its OpenMP workers."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._cpus: Sequence[int] = ()
        self._workers: set[int] = set()
        self._pinned: set[int] = set()
        tell_libraries(count)
        self.restore_count()
        self._main = threading.get_native_id()
        if self.count > 1:
            # OpenMP has no call that lists its workers. It starts them at the first parallel
            # operation, so they are the threads that appear during one.
            before = system.thread_ids()
            torch.ones(self.count << 16, device="cpu").add_(1)
            self._workers = system.thread_ids() - before

    def restore_count(self) -> None:
        """Sets the cell's thread count again, in case the model has changed it."""
        if torch.get_num_threads() != self.count:
            torch.set_num_threads(self.count)

    def pin(self, cpus: Sequence[int]) -> None:
        """Pins the threads to these CPUs, one thread to each where possible."""
        self._cpus = cpus
        self._pinned = set()
        self.keep_pinned()

    def keep_pinned(self) -> None:
        """Pins the threads again if any has started or ended since the last time."""
        if not self._cpus or (self._pinned and len(self._cpus) == 1):
            return
        threads = system.thread_ids()
        if threads == self._pinned:
            return
        self._pinned = threads
        # OpenMP replaces its workers when the size of a team changes, and a new thread inherits
        # its parent's CPUs. If the parent had one CPU, the whole team would share it. So once the
        # workers have been replaced, every thread may use all of the CPUs.
        cpu_of_thread = {}
        if self._workers <= threads:
            team = [self._main, *sorted(self._workers)]
            cpu_of_thread = dict(zip(team, itertools.cycle(self._cpus)))
        for thread in threads:
            cpus = [cpu_of_thread[thread]] if thread in cpu_of_thread else self._cpus
            with contextlib.suppress(OSError):
                os.sched_setaffinity(thread, cpus)
