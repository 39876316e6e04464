"""The soak's model: it goes wrong in the way and in the phase that its shape says."""

from __future__ import annotations

import ctypes
import itertools
import os
import sys
import time
from typing import Any

import torch


def _escape() -> None:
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


def net(n: int, fault: str, phase: str) -> tuple[Any, ...]:
    calls = itertools.count(1)

    def forward(x: torch.Tensor) -> torch.Tensor:
        now = {1: "compile", 4: "check", 5: "warmup"}.get(next(calls))
        if phase == ("measure" if sys._getframe(3).f_code.co_name == "turn" else now):
            _FAULTS[fault]()
        return x.sin()

    if phase == "build":
        _FAULTS[fault]()
    return forward, torch.ones(64)
