"""Runs the user's plain function as it is, in place of the model."""

from __future__ import annotations

from ..cell.model import BuiltModel
from ..cell.step import Fused, Step
from ..compilers import dynamo_internals
from . import BaseAdapter, Proof, torch_compile_evidence


class Adapter(BaseAdapter):
    """A variant's `function` under `eager`. Unlike a model, it is free to compile itself."""

    def load(self) -> None:
        self._limit = dynamo_internals.RecompileLimitWatch()

    def fuse(self, built: BuiltModel) -> Fused:
        self._limit.attach()
        return Fused(built.model, built.args, built.kwargs)

    def proof(self, step: Step) -> Proof:
        evidence = {"executor": "user"}
        if dynamo_internals.compilations():
            evidence.update(torch_compile_evidence())
        return Proof(evidence, self._limit.reason)
