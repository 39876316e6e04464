"""The user's own `function(model, inputs, **options)`, which returns the callable to time."""

from __future__ import annotations

from .. import sources
from ..refusals import Unusable
from ..step import Step
from ..subject import Subject
from . import BaseRunner, Fused, Proof, dynamo_counters


class Runner(BaseRunner):
    def load(self) -> None:
        self._limit = dynamo_counters.LimitWatch()
        self._function = sources.load_function(self.fuser.use)

    def fuse(self, subject: Subject) -> Fused:
        self._limit.attach()
        call = self._function(subject.model, subject.inputs, **self.fuser.options)
        self._limit.attach()
        if not callable(call):
            raise Unusable(
                f"{self.fuser.name} returned a {type(call).__name__}; "
                "it must return the callable to time"
            )
        return Fused(call, subject.args, subject.kwargs)

    def proof(self, step: Step) -> Proof:
        compiled = dynamo_counters.evidence() if dynamo_counters.compilations() else {}
        return Proof({"executor": "user", **compiled}, self._limit.reason)
