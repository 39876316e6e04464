"""Runs a model through torch.export and AOTInductor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..cell.step import Step
from ..compilers import dynamo_internals, inductor_internals
from ..contract.recipe_options import Options
from ..contract.workload import Fuser, Workload
from ..failures import UnsupportedHere
from ..recipes import aoti as recipe
from ..recipes.serving import Applied
from ..state import nested
from ..versions import torch_is_at_least
from . import BaseAdapter, Proof, fixed_dims_of
from .inductor_checks import require_cpp_compiler, require_cuda_toolkit, require_known_options


class Adapter(BaseAdapter):
    """The fuser `aoti`."""

    freezes = takes_graph = True

    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        if not torch_is_at_least(2, 6):
            raise UnsupportedHere(f"aoti needs torch 2.6 or later, and this is {torch.__version__}")
        if workload.step.grad:
            raise UnsupportedHere("aoti compiles only a forward pass, so it runs only in mode eval")
        require_known_options(fuser.options)
        require_cpp_compiler()
        if self.device_kind == "cuda":
            require_cuda_toolkit()
        self._fixed_dims: dict[str, list[int]] = {}
        self._guards: list[str] = []

    def load_compiler(self) -> None:
        if self.device_kind == "cuda":
            inductor_internals.load_triton()

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        applied = recipe.apply(model, samples, options)
        self._program = applied.handle
        constant = dynamo_internals.exported_constant_dims(self._program)
        self._fixed_dims = fixed_dims_of(applied.graph, samples[0], constant)
        inputs = nested.tensors(samples[0], "input")
        for path, fixed in self._fixed_dims.items():
            self._guards += [f"{path}.size({dim}) == {inputs[path].shape[dim]}" for dim in fixed]
        return applied

    def proof(self, step: Step) -> Proof:
        evidence: dict[str, Any] = {
            "executor": "aoti",
            "flags": {"options": self.fuser.options},
            "graphs": 1,
        }
        evidence["compile_threads"] = inductor_internals.compile_threads()
        fallback = None
        if self._guards and self.workload.dynamic == "batch":
            fallback = f"it specialises; the guard: {self._guards[0]}"
        return Proof(evidence, fallback, fixed_dims=self._fixed_dims)

    def code(self, step: Step) -> dict[str, str]:
        return {"graph.txt": str(self._program)}
