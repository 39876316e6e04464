"""Runs a model through the user's `function(model, inputs, **options)`."""

from __future__ import annotations

from ..building.model import BuiltModel
from ..calls.step import Fused, Step
from ..compilers import dynamo_internals
from ..failures import BadModel
from ..user_code import loading
from . import BaseAdapter, Proof, torch_compile_evidence


class Adapter(BaseAdapter):
    """The fuser `FILE.py:FUNCTION`. The function returns the callable to time."""

    def load(self) -> None:
        self._limit = dynamo_internals.RecompileLimitWatch()
        self._function = loading.load_function(self.fuser.use)

    def fuse(self, built: BuiltModel) -> Fused:
        self._limit.attach()  # the function may use torch.compile
        call = self._function(built.model, built.inputs, **self.fuser.options)
        if not callable(call):
            raise BadModel(
                f"{self.fuser.name} returned a {type(call).__name__}; "
                "it must return the callable to time"
            )
        return Fused(call, built.args, built.kwargs)

    def proof(self, step: Step) -> Proof:
        evidence = {"executor": "user"}
        if dynamo_internals.compilations():
            evidence.update(torch_compile_evidence())
        return Proof(evidence, self._limit.reason)
