"""Sets torch's thread count and gives each of its threads a CPU."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Sequence

import torch

from ..contract import system


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._main = threading.get_native_id()
        self._cpus: Sequence[int] = ()
        self._workers: set[int] = set()
        self._pinned: set[int] = set()
        for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ[name] = str(count)
        self.restore_count()
        if count > 1:
            # OpenMP starts its workers at the first parallel operation; nothing else names them.
            others = system.thread_ids()
            torch.ones(count << 16).add_(1)
            self._workers = system.thread_ids() - others

    def restore_count(self) -> None:
        if torch.get_num_threads() != self.count:
            torch.set_num_threads(self.count)

    def pin(self, cpus: Sequence[int]) -> None:
        self._cpus = cpus
        self._pinned = set()
        self.keep_pinned()

    def keep_pinned(self) -> None:
        if not self._cpus or (self._pinned and len(self._cpus) == 1):
            return
        threads = system.thread_ids()
        if threads == self._pinned:
            return
        self._pinned = threads
        places = {}
        # OpenMP replaces its workers when the size of a team changes, and a new thread inherits
        # its parent's CPUs. From then on, single CPUs would put the whole team on one.
        if self._workers <= threads:
            places = {thread: i for i, thread in enumerate([self._main, *sorted(self._workers)])}
        for thread in threads:
            own = [self._cpus[places[thread] % len(self._cpus)]] if thread in places else self._cpus
            with contextlib.suppress(OSError):
                os.sched_setaffinity(thread, own)
