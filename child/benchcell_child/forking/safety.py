"""Says whether a child may be forked, and whether it can run while it waits for a request."""

from __future__ import annotations

import sys
import threading

import torch

from ..contract import system


def _progress_bar_threads() -> int:
    """Counts tqdm's monitor threads. Compilers leave one, which only ever redraws a bar."""
    return sum(type(thread).__name__ == "TMonitor" for thread in threading.enumerate())


def is_alone() -> bool:
    """Whether the process has no descendant and no other thread that could use a CPU."""
    if sys.platform != "linux":
        return False
    return len(system.thread_ids()) - _progress_bar_threads() == 1 and not system.has_descendants()


class ForkSafety:
    """Create it before the model is built, so that it can tell what the model has opened."""

    def __init__(self) -> None:
        self._open_before = system.open_files()

    def problem(self, harmless_threads: set[int]) -> str | None:
        """Returns why a fork of this process would not work as a fresh child does, if so."""
        if torch.cuda.is_initialized():
            return "it has initialised CUDA"
        if len(system.thread_ids() - harmless_threads) - _progress_bar_threads() != 1:
            return "it has threads that a fork would lack"
        if system.has_descendants():
            return "it has started other processes"
        if opened := system.open_files() - self._open_before:
            return f"its forks would share {min(opened)}, which it holds open"
        if system.has_shared_memory():
            return "its forks would write to the same shared memory"
        return None
