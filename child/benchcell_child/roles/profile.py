"""The extra, untimed child that saves a Chrome trace and each operator's share of a call."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import torch

from ..cell.preparation import PreparedCell
from ..contract.messages import Assign, Saved, SaveProfile
from .conversation import Conversation

_MOST_CALLS, _PROFILE_S = 24, 0.2


def save_profile(assignment: Assign, job: SaveProfile, driver: Conversation) -> Saved:
    folder = Path(job.folder)
    cell = PreparedCell(assignment.workload, assignment.fuser, driver.start_phase)
    cell.mark_dynamic(job.dynamic_dims)
    cell.compile()
    calls = max(1, min(_MOST_CALLS, int(_PROFILE_S / job.call_s)))

    def run() -> float:
        seconds = 0.0
        for _ in range(calls):
            cell.inputs.restore()
            seconds += cell.device.time(cell.call, 1)
        return seconds

    run()
    with torch.profiler.profile(record_shapes=True) as profile:
        total_s = run()
    profile.export_chrome_trace(str(folder / "trace.json"))
    operators: dict[str, dict[str, Any]] = {}
    events = profile.key_averages()
    # An operator's row repeats the device time of its kernels' rows.
    kernels = [
        event
        for event in events
        if event.device_type.name != "CPU" and not getattr(event, "is_user_annotation", False)
    ]
    for event in kernels or events:
        microseconds = _on_device(event) if kernels else event.self_cpu_time_total
        # The hash in this name differs between two sides, whose rows would then never meet.
        name = "(generated code)" if event.key.startswith("## Call CompiledFxGraph") else event.key
        operator = operators.setdefault(name, {"name": name, "calls": 0.0, "share": 0.0})
        operator["calls"] += event.count / calls
        operator["share"] += microseconds / 1e6 / total_s
    ranked = sorted(operators.values(), key=lambda operator: -operator["share"])
    (folder / "operators.json").write_text(json.dumps(ranked, indent=1))
    return Saved()


def _on_device(event: Any) -> float:
    name = "self_device_time_total"
    return float(getattr(event, name if hasattr(event, name) else "self_cuda_time_total"))
