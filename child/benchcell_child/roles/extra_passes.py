"""The roles of the untimed children that save a cell's profile, or its graph and kernels."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path
from typing import Any

import torch

from ..compilers import inductor_internals
from ..contract.messages import Assign, SaveCode, Saved, SaveProfile
from ..contract.profiles import HOST_PREFIX
from ..preparation import PreparedCell
from ..profiling.operators import events_of, new_profile
from .conversation import Conversation

_PROFILE_S = 0.2  # how long to profile for
_MAX_CALLS = 24
_CALL = "benchcell call"  # labels each call in the trace


def save_profile(assignment: Assign, job: SaveProfile, driver: Conversation) -> Saved:
    """Profiles the cell, and writes trace.json and operators.json to the job's folder."""
    folder = Path(job.folder)
    cell = PreparedCell(assignment.workload, assignment.fuser, driver.start_phase)
    cell.mark_dynamic(job.dynamic_dims)
    cell.compile()
    calls = max(1, min(_MAX_CALLS, int(_PROFILE_S / job.call_s)))
    is_cold = cell.workload.cache == "cold"
    flush = cell.device.cache_flusher(cell.workload.threads) if is_cold else lambda: None

    def run() -> float:
        seconds = 0.0
        for _ in range(calls):
            cell.between_calls.restore()
            flush()
            cell.device.synchronize()
            with torch.profiler.record_function(_CALL):
                seconds += cell.device.time(cell.call, 1)
        return seconds

    run()  # warms up
    with new_profile(cell.device.asynchronous) as profile:
        total_s = run()
    profile.export_chrome_trace(str(folder / "trace.json"))
    operators = _rank_operators(_within_calls(events_of(profile)), calls, total_s, job.call_s)
    (folder / "operators.json").write_text(json.dumps(operators, indent=1))
    return Saved()


def _within_calls(events: Any) -> list[Any]:
    """Leaves out what happens between calls: restoring the inputs, and flushing the caches."""
    spans = [e.time_range for e in events if e.name == _CALL and e.device_type.name == "CPU"]
    return [
        event
        for event in events
        if event.name != _CALL
        and any(span.start <= event.time_range.start <= span.end for span in spans)
    ]


def _rank_operators(events: Any, calls: int, total_s: float, call_s: float) -> list[dict[str, Any]]:
    """Returns each operator's calls and share of the time, the largest share first.

    The profiled calls took `total_s` together, and a call without the profiler takes `call_s`.
    """
    kernels = [
        event
        for event in events
        if event.device_type.name != "CPU" and not getattr(event, "is_user_annotation", False)
    ]
    # The profiler slows the host down, but not the kernels.
    shares = [(e.key, e.count, _device_microseconds(e) / (calls * call_s)) for e in kernels]
    for event in events:
        name = event.key
        if inductor_internals.is_generated_code_event(name):
            name = "(generated code)"  # without the hash, so that two sides can be compared
        if event.device_type.name == "CPU" and not (kernels and name.endswith("Synchronize")):
            name = HOST_PREFIX + name if kernels else name
            shares.append((name, event.count, event.self_cpu_time_total / total_s))
    operators: dict[str, dict[str, Any]] = {}
    for name, count, millionths in shares:
        operator = operators.setdefault(name, {"name": name, "calls": 0.0, "share": 0.0})
        operator["calls"] += count
        operator["share"] += millionths / 1e6
    for operator in operators.values():
        operator["calls"] /= calls
    return sorted(operators.values(), key=lambda operator: -operator["share"])


def _device_microseconds(event: Any) -> float:
    if hasattr(event, "self_device_time_total"):
        return float(event.self_device_time_total)
    return float(event.self_cuda_time_total)  # its name in older versions of torch


def save_code(assignment: Assign, job: SaveCode, driver: Conversation) -> Saved:
    """Compiles the cell, and writes what its compiler produced to the job's folder."""
    folder = Path(job.folder)
    cell = PreparedCell(assignment.workload, assignment.fuser, driver.start_phase)
    cell.mark_dynamic(job.dynamic_dims)
    cell.adapter.log_code()
    # Some compilers show their work only by printing it.
    with (folder / "compiler-output.txt").open("wb") as printed:
        for stream in (1, 2):
            os.dup2(printed.fileno(), stream)
    cell.compile()
    cell.step.call()
    for name, text in cell.adapter.code(cell.step).items():
        (folder / name).write_text(text)
    for path in inductor_internals.generated_sources():
        shutil.copyfile(path, folder / path.name)
    return Saved()
