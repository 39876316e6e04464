"""torch.export, then AOTInductor. Its packaging functions exist from torch 2.6."""

from __future__ import annotations

import os
import tempfile
from typing import Any

import torch

from ..building.model import BuiltModel
from ..calls.flat import flat_inputs, flattened
from ..calls.step import Fused, Step
from ..contract.workload import Fuser, Workload
from ..failures import UnsupportedHere
from ..tensors import nested
from ..versions import torch_is_at_least
from . import BaseAdapter, Proof
from .dynamo import inductor_options, require_compiler


class Adapter(BaseAdapter):
    def __init__(self, fuser: Fuser, workload: Workload) -> None:
        super().__init__(fuser, workload)
        if not torch_is_at_least(2, 6):
            raise UnsupportedHere(f"aoti needs torch 2.6 or later, and this is {torch.__version__}")
        if workload.mode != "eval":
            raise UnsupportedHere("aoti compiles only a forward pass, so it runs only in mode eval")
        self._options = inductor_options(fuser)
        require_compiler()

    def fuse(self, built: BuiltModel) -> Fused:
        (module, layout), args = flattened(built), flat_inputs(built.args, built.kwargs)
        inputs, dims = nested.tensors(built.inputs, "input"), built.varying_dims()
        shapes: Any = torch.export.ShapesCollection()
        for path, varying in dims.items():
            shapes[inputs[path]] = dict.fromkeys(varying, torch.export.Dim.AUTO)
        self._program = torch.export.export(
            module, args, dynamic_shapes=shapes if dims else None, strict=False
        )
        names = self._program.graph_signature.user_inputs
        traced = [node.meta["val"] for node in self._program.graph.nodes if node.name in names]
        sizes = {id(x): fake.shape for x, fake in zip(args, traced)}
        self._fixed = {
            path: [dim for dim in varying if str(sizes[id(inputs[path])][dim]).isdigit()]
            for path, varying in dims.items()
        }
        self._guards = [
            f"{path}.size({dim}) == {inputs[path].shape[dim]}"
            for path, fixed in self._fixed.items()
            for dim in fixed
        ]
        inductor: Any = torch._inductor
        package = inductor.aoti_compile_and_package(
            self._program,
            package_path=os.path.join(tempfile.mkdtemp(), "model.pt2"),
            inductor_configs=dict(self._options),
        )
        return Fused(inductor.aoti_load_package(package), args, {}, layout.leaves, flat=True)

    def proof(self, step: Step) -> Proof:
        evidence = {"executor": "aoti", "flags": {"options": self._options}, "graphs": 1}
        guards = self._guards if self.workload.dynamic == "batch" else []
        fallback = f"it specialises; the guard: {guards[0]}" if guards else None
        return Proof(evidence, fallback, fixed_dims=self._fixed)

    def code(self, step: Step) -> dict[str, str]:
        return {"graph.txt": str(self._program)}
