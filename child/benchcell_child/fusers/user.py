"""Runs a model through the user's `function(model, inputs, **options)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..cell.model import BuiltModel
from ..cell.replacement import why_not_callable_with
from ..cell.step import Fused, Step
from ..compilers import dynamo_internals
from ..contract.catalogue import FUNCTION_PREFIX
from ..failures import BadModel, describe
from ..user_code import loading
from . import BaseAdapter, Proof, torch_compile_evidence


class Adapter(BaseAdapter):
    """The fuser `FILE.py:FUNCTION`, whose function returns the callable to time."""

    def load(self) -> None:
        self._limit = dynamo_internals.RecompileLimitWatch()
        self._function = loading.load_function(self.fuser.use)

    def fuse(self, built: BuiltModel) -> Fused:
        self._limit.attach()  # the function may use torch.compile
        return Fused(self._make_callable(built), built.args, built.kwargs)

    def fuse_by_code(self, built: BuiltModel) -> Fused:
        self._limit.attach()
        return super().fuse_by_code(built)

    def _make_callable(self, built: BuiltModel) -> Callable[..., Any]:
        """Calls the user's fuser. If it seems to be a plain function, the error says what to do."""
        name, options = self.fuser.name, self.fuser.options
        if problem := why_not_callable_with(self._function, (built.model, built.inputs), options):
            raise self._misuse(f"{name} cannot take a fuser's arguments ({problem})")
        try:
            call: Callable[..., Any] = self._function(built.model, built.inputs, **options)
        except (AttributeError, TypeError) as error:
            if why_not_callable_with(self._function, built.args, {**built.kwargs, **options}):
                raise  # it could not stand in for the model either
            raise self._misuse(describe(error)) from error
        if not callable(call):
            raise self._misuse(f"{name} returned a {type(call).__name__}")
        return call

    def _misuse(self, problem: str) -> BadModel:
        reference = self.fuser.name if ".py:" in self.fuser.name else "FILE.py:NAME"
        return BadModel(
            f"{problem}; a fuser is called as function(model, inputs), and it must return the "
            "callable to time. To time a function of the inputs in place of the model, write "
            f"{FUNCTION_PREFIX}{reference}"
        )

    def proof(self, step: Step) -> Proof:
        evidence = {"executor": "user"}
        if dynamo_internals.compilations():
            evidence.update(torch_compile_evidence())
        return Proof(evidence, self._limit.reason)
