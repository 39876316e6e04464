"""Runs a model through torch.export and AOTInductor."""

from __future__ import annotations

from typing import Any

import torch

from ..cell.flat import flat_inputs, flattened
from ..cell.model import BuiltModel
from ..cell.step import Fused, Step
from ..compilers import dynamo_internals, inductor_internals
from ..contract.workload import Fuser, Workload
from ..failures import UnsupportedHere
from ..state import nested
from ..versions import torch_is_at_least
from . import BaseAdapter, Proof
from .inductor_checks import require_cpp_compiler, require_cuda_toolkit, require_known_options


class Adapter(BaseAdapter):
    """The fuser `aoti`."""

    freezes = True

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

    def fuse(self, built: BuiltModel) -> Fused:
        module, layout = flattened(built)
        args = flat_inputs(built)
        inputs = nested.tensors(built.inputs, "input")
        varying = built.varying_dims()
        self._program = dynamo_internals.export(
            module, args, [(inputs[path], dims) for path, dims in varying.items()]
        )
        dims_by_position = dynamo_internals.exported_constant_dims(self._program)
        constant_dims = {id(arg): dims for arg, dims in zip(args, dims_by_position)}
        for path, dims in varying.items():
            tensor = inputs[path]
            fixed = [dim for dim in dims if dim in constant_dims[id(tensor)]]
            self._fixed_dims[path] = fixed
            self._guards += [f"{path}.size({dim}) == {tensor.shape[dim]}" for dim in fixed]
        call = inductor_internals.compile_ahead_of_time(self._program, self.fuser.options)
        return Fused(call, args, {}, layout)

    def fuse_by_code(self, built: BuiltModel) -> Fused:
        if built.varying_dims():
            raise UnsupportedHere("the code that `fastest` writes exports only static shapes")
        return super().fuse_by_code(built)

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
