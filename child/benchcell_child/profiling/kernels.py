"""Times each kernel that inductor has generated, and says which operators it was made from."""

from __future__ import annotations

import collections
import contextlib
import linecache
import os
import sys
from collections.abc import Callable
from time import perf_counter
from types import FrameType
from typing import Any

from ..compilers import dynamo_frames, inductor_internals
from ..contract.catalogue import INDUCTOR_CACHE_VARIABLE
from ..contract.paths import is_inside
from ..devices import Device

_CALLS, _REPLAYS = 3, 12


def kernel_seconds(sample: Callable[[Any], object], device: Device) -> dict[str, float]:
    """Returns each kernel's time in a call. `sample` makes calls through the clock that it gets."""
    totals: list[dict[str, float]] = []
    kernel, started = None, 0.0

    def on_event(frame: FrameType, event: str, arg: Any) -> bool | None:
        nonlocal kernel, started
        path = frame.f_code.co_filename
        if event == "call":
            return is_inside(path, os.environ[INDUCTOR_CACHE_VARIABLE]) or None
        device.synchronize()
        if kernel:
            totals[-1][kernel] += perf_counter() - started
        line = linecache.getline(path, frame.f_lineno) if event == "line" else ""
        kernel, started = inductor_internals.kernel_called_by(line), perf_counter()
        return True

    def clock(call: Callable[[], Any], calls: int) -> float:
        totals.append(collections.defaultdict(float))
        previous = sys.gettrace()
        sys.settrace(dynamo_frames.hidden(on_event))
        try:
            call()
        finally:
            sys.settrace(previous)
        return 0.0

    for _ in range(_CALLS):
        sample(clock)
    return {name: min(one[name] for one in totals if name in one) for name in totals[-1]}


def seconds_without_kernels(call_s: Callable[[], float]) -> float | None:
    """Returns the time of a call whose compiled graphs only hand back their earlier results.

    That is the fixed cost of torch.compile. In a real call the same code can take ten times as
    long, but only because the kernels have emptied the CPU's caches.
    """
    results: dict[int, Any] = {}

    def replay(run: Callable[..., Any], graph: Any, inputs: Any) -> Any:
        if id(graph) not in results:
            results[id(graph)] = run(graph, inputs)
        return [x.detach() if hasattr(x, "detach") else x for x in results[id(graph)]]

    with inductor_internals.calling_graphs_through(replay), contextlib.suppress(Exception):
        seconds = min(call_s() for _ in range(_REPLAYS))
        return seconds if results else None
    return None
