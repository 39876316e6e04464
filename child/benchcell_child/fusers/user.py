"""Runs a model through the user's `function(model, inputs, **options)`, or replaces it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ..building.model import BuiltModel
from ..calls.step import Fused, Step
from ..compilers import dynamo_internals
from ..contract.catalogue import FUNCTION_PREFIX
from ..failures import BadModel, describe
from ..user_code import loading
from . import BaseAdapter, Proof, torch_compile_evidence


class Adapter(BaseAdapter):
    """The fusers `FILE.py:FUNCTION` and `fn:FILE.py:FUNCTION`.

    The first function returns the callable to time. The second is itself that callable.
    """

    def load(self) -> None:
        self._limit = dynamo_internals.RecompileLimitWatch()
        self._function = loading.load_function(self.fuser.use)

    def fuse(self, built: BuiltModel) -> Fused:
        self._limit.attach()  # the function may use torch.compile
        call = self._function
        if not self.fuser.replaces_model:
            call = self._make_callable(built)
        elif self.fuser.options:
            call = functools.partial(call, **self.fuser.options)
        return Fused(call, built.args, built.kwargs)

    def _make_callable(self, built: BuiltModel) -> Callable[..., Any]:
        """Calls the user's fuser. If it seems to be a plain function, the error says what to do."""
        name, options = self.fuser.name, self.fuser.options
        if problem := _why_not_callable_with(self._function, (built.model, built.inputs), options):
            raise self._misuse(f"{name} cannot take a fuser's arguments ({problem})")
        try:
            call: Callable[..., Any] = self._function(built.model, built.inputs, **options)
        except (AttributeError, TypeError) as error:
            if _why_not_callable_with(self._function, built.args, {**built.kwargs, **options}):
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


def _why_not_callable_with(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> str | None:
    """Returns why the function's signature rejects these arguments, or None if it does not."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs)
    except TypeError as error:
        return str(error)
    except ValueError:  # a built-in function may have no signature
        return None
    return None
