"""Runs a model through the user's `function(model, inputs, **options)`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..cell.replacement import why_not_callable_with
from ..cell.step import Step
from ..compilers import dynamo_internals
from ..contract.catalogue import FUNCTION_PREFIX
from ..contract.recipe_options import Options
from ..failures import BadModel, describe
from ..recipes.serving import Applied, arguments_of, users_fuser
from ..user_code import loading
from . import BaseAdapter, Proof, torch_compile_evidence


class Adapter(BaseAdapter):
    """The fuser `FILE.py:FUNCTION`, or a plain `function` under `eager`. Either may compile."""

    def load(self) -> None:
        self._limit = dynamo_internals.RecompileLimitWatch()
        self._function = (
            None if self.fuser.use == "eager" else loading.load_function(self.fuser.use)
        )

    def apply(self, model: Any, samples: Sequence[Any], options: Options) -> Applied:
        """Calls the user's fuser. If it seems to be a plain function, the error says what to do."""
        self._limit.attach()
        if (function := self._function) is None:
            return Applied(model)
        name, settings = self.fuser.name, self.fuser.options
        if problem := why_not_callable_with(function, (model, samples[0]), settings):
            raise self._misuse(f"{name} cannot take a fuser's arguments ({problem})")
        try:
            applied = users_fuser(function)(model, samples, options)
        except (AttributeError, TypeError) as error:
            args, kwargs = arguments_of(samples[0])
            if why_not_callable_with(function, args, {**kwargs, **settings}):
                raise  # it could not stand in for the model either
            raise self._misuse(describe(error)) from error
        if not callable(applied.call):
            raise self._misuse(f"{name} returned a {type(applied.call).__name__}")
        return applied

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
