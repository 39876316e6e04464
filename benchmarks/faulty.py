"""The soak test's model. Its shape says how it fails, and in which phase."""

from __future__ import annotations

import ctypes
import inspect
import itertools
import os
import time
import traceback
from typing import Any

import torch


def _escape() -> None:
    """Leaves a detached grandchild behind, and exits."""
    if os.fork() == 0:
        os.setsid()
        time.sleep(3600)
    os._exit(1)


_FAULTS = {
    "segv": lambda: ctypes.string_at(0),
    "exit": lambda: os._exit(0),
    "escape": _escape,
    "raise": lambda: 1 / 0,
    "hang": lambda: time.sleep(3600),
    "allocate": lambda: torch.empty(2**50),
}


_PHASE_OF_CALL = {1: "compile", 4: "check", 5: "warmup"}


def _is_being_timed() -> bool:
    """Returns whether the caller runs inside the `turn` method of benchcell's timer."""
    return any(
        frame.f_code.co_name == "turn" for frame, _ in traceback.walk_stack(inspect.currentframe())
    )


def net(n: int, fault: str, phase: str) -> tuple[Any, ...]:
    calls = itertools.count(1)

    def forward(x: torch.Tensor) -> torch.Tensor:
        current = _PHASE_OF_CALL.get(next(calls))
        if _is_being_timed():
            current = "measure"
        if phase == current:
            _FAULTS[fault]()
        return x.sin()

    if phase == "build":
        _FAULTS[fault]()
    return forward, torch.ones(64)
