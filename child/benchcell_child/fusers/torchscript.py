"""TorchScript, with one fuser or none."""

from __future__ import annotations

import os
import re
import warnings
from typing import Any

import torch

from ..building.model import BuiltModel
from ..calls.flat import flat_inputs, flattened
from ..calls.step import Fused, Step
from ..compilers import torchscript_internals
from ..contract.workload import Fuser, Workload
from ..failures import UnsupportedHere
from . import BaseAdapter, Proof

_KERNEL_NAMES = {"te": "fused_", "nvf": "CudaFusionGroup"}


class Adapter(BaseAdapter):
    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        torchscript_internals.require(fuser.use, self.device_kind)
        self._script = fuser.options.get("capture") == "script"
        self._freeze = fuser.options.get("freeze", fuser.use == "onednn")
        if self._freeze and workload.mode != "eval":
            raise UnsupportedHere(f"{fuser.use} freezes the weights, so it runs only in mode eval")
        if workload.dynamic != "static":
            raise UnsupportedHere(
                "TorchScript has no setting for dynamic shapes, and no proof of them"
            )
        torchscript_internals.set_knobs(fuser.options)
        # A scripted model needs the pass that adds autocast's casts. A trace already holds them,
        # and the pass would turn some of its outputs back to float32.
        self._flags = torchscript_internals.apply(fuser.use, autocast_pass=self._script)
        warnings.filterwarnings("ignore", r".*torch\.jit\.\w+.* is deprecated")

    def fuse(self, built: BuiltModel) -> Fused:
        if self._script:
            scripted = self._frozen(torch.jit.script(built.model))
            return Fused(scripted, built.args, built.kwargs)
        (flat, layout), args = flattened(built), flat_inputs(built.args, built.kwargs)
        # Tracing is one call more than the reference makes, so it must leave no state behind.
        buffers = [
            (buffer, buffer.clone()) for buffer in flat.buffers() if not buffer.requires_grad
        ]
        traced = torch.jit.trace(flat, args, check_trace=False)
        with torch.no_grad():
            for buffer, before in buffers:
                buffer.copy_(before)
        return Fused(self._frozen(traced), args, {}, layout.leaves, flat=True)

    def _frozen(self, module: Any) -> Any:
        freezable = self._freeze and isinstance(module, torch.jit.ScriptModule)
        return torch.jit.freeze(module) if freezable else module

    def proof(self, step: Step) -> Proof:
        flags = torchscript_internals.read_back()
        graph = str(_graph(step))
        groups = {
            use: len(re.findall(rf"= prim::{node}(?:_\d+)?[\[(]", graph))
            for use, node in torchscript_internals.FUSION_NODES.items()
        }
        if "prim::DifferentiableGraph" in graph and self.fuser.use in _KERNEL_NAMES:
            groups[self.fuser.use] = _kernels_run(step, _KERNEL_NAMES[self.fuser.use])
        evidence = {
            "executor": "profiling" if flags["profiling_executor"] else "legacy",
            "flags": {**flags, **torchscript_internals.read_knobs(self.fuser.options)},
            "fusion_groups": groups.get(self.fuser.use, sum(groups.values())),
        }
        return Proof(evidence, self._fallback(step, flags, groups))

    def code(self, step: Step) -> dict[str, str]:
        graph = _graph(step)
        return (
            {"graph.txt": str(graph), **torchscript_internals.nnc_kernels(graph)} if graph else {}
        )

    def _fallback(self, step: Step, flags: dict[str, bool], groups: dict[str, int]) -> str | None:
        use = self.fuser.use
        if not _is_script(step):
            return f"PYTORCH_JIT={os.environ.get('PYTORCH_JIT')} turns TorchScript off; unset it"
        if changed := [flag for flag in flags if flags[flag] != self._flags[flag]]:
            return f"the model's code changed TorchScript's flags: {', '.join(changed)}"
        if others := [other for other, count in groups.items() if count and other != use]:
            return f"the graph was fused by {others[0]}, not by {use}"
        if use != "jit" and not groups[use]:
            return f"{use} found nothing to fuse: the optimised graph has no fusion group"
        return None


def _graph(step: Step) -> Any:
    if not _is_script(step):
        return ""
    if step.trainable:
        step.forward()  # otherwise the last graph is the backward pass, or part of it
    return torchscript_internals.last_graph()


def _kernels_run(step: Step, prefix: str) -> int:
    """With gradients, the profiling executor fuses in inner graphs that it does not show."""
    with torch.autograd.profiler.profile() as profile:
        step.without_update()
    return sum(event.name.startswith(prefix) for event in profile.function_events)


def _is_script(step: Step) -> bool:
    return isinstance(step.fused.call, (torch.jit.ScriptModule, torch.jit.ScriptFunction))
