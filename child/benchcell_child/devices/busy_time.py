"""Finds out how long an accelerator is busy, from the kernels that torch's profiler sees on it."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import torch


def busy_seconds(kind: str, work: Callable[[], object]) -> float | None:
    """Returns how long a kernel or a copy was running, on any stream, while `work` ran.

    `work` must wait for the device. Returns None if the profiler cannot see this kind of device.
    """
    activity: Any = getattr(torch.profiler.ProfilerActivity, kind.upper(), None)
    if activity not in torch.profiler.supported_activities():
        return None
    # Detaching CUPTI after each profile can crash a process that has CUDA graphs.
    os.environ.setdefault("TEARDOWN_CUPTI", "0")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="torch.*profiler")
        with torch.profiler.profile(activities=[activity]) as profile:
            work()
        events = profile.events() or ()
    spans_us = [
        (event.time_range.start, event.time_range.end)
        for event in events
        # An annotation spans the kernels of a labelled region, and the gaps between them too.
        if event.device_type.name != "CPU" and not getattr(event, "is_user_annotation", False)
    ]
    return _covered(spans_us) / 1e6 if spans_us else None


def _covered(spans: Iterable[tuple[float, float]]) -> float:
    """Returns the total length of these spans, counting an overlap only once."""
    total, reached = 0.0, -math.inf
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0.0)
        reached = max(reached, end)
    return total
