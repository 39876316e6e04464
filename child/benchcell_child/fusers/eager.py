"""The model as it is."""

from __future__ import annotations

import torch

from ..step import Step
from ..subject import Subject
from . import BaseRunner, Fused, Proof, dynamo_counters


class Runner(BaseRunner):
    compiles = False

    def fuse(self, subject: Subject) -> Fused:
        parts = [subject.model, *(part for module in subject.modules for part in module.modules())]
        self._scripted = any(
            isinstance(part, (torch.jit.ScriptModule, torch.jit.ScriptFunction)) for part in parts
        )
        return Fused(subject.model, subject.args, subject.kwargs)

    def proof(self, step: Step) -> Proof:
        if dynamo_counters.graphs():
            evidence = {"executor": "eager", **dynamo_counters.evidence()}
            return Proof(evidence, not_eager="the model calls torch.compile itself")
        not_eager = "the model holds TorchScript code" if self._scripted else None
        return Proof({"executor": "eager"}, not_eager=not_eager)
