"""Runs a model through TorchScript, with one of its fusers or with none."""

from __future__ import annotations

import os
import unittest
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..cell.step import Step
from ..compilers import torchscript_internals
from ..contract.recipe_options import Options
from ..contract.workload import Fuser, Workload
from ..failures import UnsupportedHere
from ..recipes import torchscript as recipe
from ..recipes.serving import Applied
from ..winner.runtimes import TORCH_FILE
from . import BaseAdapter, CannotSave, Proof


class Adapter(BaseAdapter):
    """The fusers `jit`, `te`, `old`, `nvf` and `onednn`."""

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        _require_support(fuser.use, self.device_kind)
        self.takes_graph = fuser.options.get("capture") != "script"
        self.freezes = recipe.freezes(fuser.use, fuser.options)
        if self.freezes and workload.step.grad:
            raise UnsupportedHere(f"{fuser.use} freezes the weights, so it runs only in mode eval")
        if workload.step.is_users_step:
            raise UnsupportedHere(
                "TorchScript cannot record a backward pass or an optimiser, which mode call may "
                "have; use mode train, or for inference mode eval"
            )
        if workload.dynamic != "static":
            raise UnsupportedHere(
                "TorchScript has no setting for dynamic shapes, and cannot show that it used them"
            )
        warnings.filterwarnings("ignore", r".*torch\.jit\.\w+.* is deprecated")

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        applied = recipe.apply(model, samples, options)
        self._flags, graph = applied.handle, applied.graph
        if self.fuser.as_written and graph and graph.made_constant and any(graph.dynamic_dims):
            raise unittest.SkipTest(
                f"a trace cannot serve varying shapes: {graph.made_constant} turns a size or a "
                "value into a Python constant"
            )
        self._is_on = isinstance(applied.call, (torch.jit.ScriptModule, torch.jit.ScriptFunction))
        return applied

    def save(self, applied: Applied, folder: Path) -> dict[str, Any]:
        if applied.graph is None or self.fuser.use not in ("jit", "onednn"):
            raise CannotSave("only a trace under `jit` or `onednn` keeps its fuser in a file")
        if place := applied.graph.made_constant:
            raise CannotSave(f"its trace may hold for the example alone, because of {place}")
        torch.jit.save(applied.call, folder / TORCH_FILE)
        return {"runtime": "torchscript", "onednn": self.fuser.use == "onednn"}

    def _forward_graph(self, step: Step) -> Any:
        """Returns the optimised graph of the forward pass, or None if TorchScript is turned off."""
        if step.trainable:
            step.forward()  # otherwise the last graph is the backward pass, or part of it
        return torchscript_internals.last_graph() if self._is_on else None

    def proof(self, step: Step) -> Proof:
        use = self.fuser.use
        flags = torchscript_internals.read_flags()
        graph = self._forward_graph(step)
        graph_text = str(graph or "")
        groups = torchscript_internals.count_fusion_groups(graph_text)
        kernel_prefix = torchscript_internals.KERNEL_PREFIXES.get(use)
        if kernel_prefix and torchscript_internals.hides_fusion_groups(graph_text):
            groups[use] = _count_kernel_calls(step, kernel_prefix)
        evidence = {
            "executor": "profiling" if flags["profiling_executor"] else "legacy",
            "flags": {**flags, **torchscript_internals.read_nnc_options(self.fuser.options)},
            "fusion_groups": groups.get(use, sum(groups.values())),
        }
        return Proof(evidence, self._fallback(graph, flags, groups))

    def log_code(self) -> None:
        torchscript_internals.print_kernels()

    def code(self, step: Step) -> dict[str, str]:
        graph = self._forward_graph(step)
        if graph is None:
            return {}
        files = {"graph.txt": str(graph)}
        for index, kernel in enumerate(torchscript_internals.nnc_kernels(graph)):
            files[f"kernel-{index}.txt"] = kernel
        return files

    def _fallback(self, graph: Any, flags: dict[str, bool], groups: dict[str, int]) -> str | None:
        """Returns why the named fuser did not do the work, or None if it did."""
        use = self.fuser.use
        if graph is None:
            return f"PYTORCH_JIT={os.environ.get('PYTORCH_JIT')} turns TorchScript off; unset it"
        if changed := [flag for flag in flags if flags[flag] != self._flags[flag]]:
            return f"the model's code changed TorchScript's flags: {', '.join(changed)}"
        if others := [other for other, count in groups.items() if count and other != use]:
            return f"the graph was fused by {others[0]}, not by {use}"
        if not torchscript_internals.has_work(graph):
            return (
                "the optimised graph has no work left in it: every output is a constant or an "
                "input. TorchScript makes constants of what is computed outside torch or without "
                "the inputs, and drops results that are not returned"
            )
        if use != "jit" and not groups[use]:
            return f"{use} found nothing to fuse: the optimised graph has no fusion group"
        return None


def _require_support(use: str, device: str) -> None:
    """Raises UnsupportedHere unless this build of torch has the fuser for this kind of device."""
    version = f"torch {torch.__version__}"
    if device not in ("cpu", "cuda") and use != "jit":
        raise UnsupportedHere(f"{use} does not fuse on {device}")
    if use == "te" and device == "cpu" and not torchscript_internals.has_llvm():
        raise UnsupportedHere(f"te needs LLVM to fuse on a CPU, and {version} was built without it")
    if use == "nvf" and not torchscript_internals.has_nvfuser():
        raise UnsupportedHere(f"{version} has no nvFuser, which is only in CUDA builds before 2.2")
    if use == "nvf" and device != "cuda":
        raise UnsupportedHere("nvFuser runs only on the device cuda")
    if use == "onednn" and (device != "cpu" or not torch.backends.mkldnn.is_available()):
        raise UnsupportedHere(
            f"onednn needs the device cpu and a torch with oneDNN; this is {version}"
        )


def _count_kernel_calls(step: Step, prefix: str) -> int:
    """Profiles one call, and counts the kernels whose names start with `prefix`."""
    with torch.autograd.profiler.profile() as profile:
        step.without_update()
    return sum(event.name.startswith(prefix) for event in profile.function_events)
