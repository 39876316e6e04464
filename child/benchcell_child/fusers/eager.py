"""Runs a model as it is, without a compiler."""

from __future__ import annotations

from ..cell.step import Step
from ..compilers import dynamo_internals, torchscript_internals
from . import BaseAdapter, Proof, torch_compile_evidence


class Adapter(BaseAdapter):
    """The fuser `eager`. Its proof says whether the model brought compiled code of its own."""

    compiles = False

    def proof(self, step: Step) -> Proof:
        if dynamo_internals.graphs():
            evidence = {"executor": "eager", **torch_compile_evidence()}
            return Proof(evidence, not_eager="the model calls torch.compile itself")
        not_eager = None  # finding it out takes a call, which a test may not be ready for
        if not self.workload.test and torchscript_internals.is_called_by(step.forward):
            not_eager = "the model calls TorchScript code"
        return Proof({"executor": "eager"}, not_eager=not_eager)
