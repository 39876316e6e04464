"""Runs a model as it is, without a compiler."""

from __future__ import annotations

import torch

from ..building.model import BuiltModel
from ..calls.step import Fused, Step
from ..compilers import dynamo_internals
from . import BaseAdapter, Proof, torch_compile_evidence


class Adapter(BaseAdapter):
    """The fuser `eager`. Its proof says whether the model brought compiled code of its own."""

    compiles = False
    _has_torchscript = False

    def fuse(self, built: BuiltModel) -> Fused:
        parts = [built.model, *(part for module in built.modules for part in module.modules())]
        self._has_torchscript = any(
            isinstance(part, (torch.jit.ScriptModule, torch.jit.ScriptFunction)) for part in parts
        )
        return Fused(built.model, built.args, built.kwargs)

    def proof(self, step: Step) -> Proof:
        if dynamo_internals.graphs():
            evidence = {"executor": "eager", **torch_compile_evidence()}
            return Proof(evidence, not_eager="the model calls torch.compile itself")
        not_eager = "the model holds TorchScript code" if self._has_torchscript else None
        return Proof({"executor": "eager"}, not_eager=not_eager)
