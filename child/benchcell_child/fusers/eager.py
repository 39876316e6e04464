"""The model as it is."""

from __future__ import annotations

import torch

from ..building.model import BuiltModel
from ..calls.step import Fused, Step
from ..compilers import dynamo_internals
from . import BaseAdapter, Proof


class Adapter(BaseAdapter):
    compiles = False

    def fuse(self, built: BuiltModel) -> Fused:
        parts = [built.model, *(part for module in built.modules for part in module.modules())]
        self._scripted = any(
            isinstance(part, (torch.jit.ScriptModule, torch.jit.ScriptFunction)) for part in parts
        )
        return Fused(built.model, built.args, built.kwargs)

    def proof(self, step: Step) -> Proof:
        if dynamo_internals.graphs():
            evidence = {"executor": "eager", **dynamo_internals.evidence()}
            return Proof(evidence, not_eager="the model calls torch.compile itself")
        not_eager = "the model holds TorchScript code" if self._scripted else None
        return Proof({"executor": "eager"}, not_eager=not_eager)
