"""The user's own `function(model, inputs, **options)`, which returns the callable to time."""

from __future__ import annotations

from ..building.model import BuiltModel
from ..calls.step import Fused, Step
from ..compilers import dynamo_internals
from ..failures import BadModel
from ..user_code import loading
from . import BaseAdapter, Proof


class Adapter(BaseAdapter):
    def load(self) -> None:
        self._limit = dynamo_internals.LimitWatch()
        self._function = loading.load_function(self.fuser.use)

    def fuse(self, built: BuiltModel) -> Fused:
        self._limit.attach()
        call = self._function(built.model, built.inputs, **self.fuser.options)
        self._limit.attach()
        if not callable(call):
            raise BadModel(
                f"{self.fuser.name} returned a {type(call).__name__}; "
                "it must return the callable to time"
            )
        return Fused(call, built.args, built.kwargs)

    def proof(self, step: Step) -> Proof:
        compiled = dynamo_internals.evidence() if dynamo_internals.compilations() else {}
        return Proof({"executor": "user", **compiled}, self._limit.reason)
