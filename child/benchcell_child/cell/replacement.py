"""Puts a variant's plain function in the place of the model."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..contract.workload import Fuser
from ..devices import Device
from ..failures import BadModel
from ..state.holdings import Holdings
from . import build
from .model import BuiltModel, cast_dtype


def with_function(
    built: BuiltModel, function: Callable[..., Any], fuser: Fuser, device: Device
) -> BuiltModel:
    """Returns what the fuser is given: the function, with the model's inputs.

    Modules and tensors that only the function uses are moved and cast as a model's would be.
    """
    if fuser.use == "eager" and fuser.options:  # a compiler would take them for itself
        function = functools.partial(function, **fuser.options)
    if problem := why_not_callable_with(function, built.args, built.kwargs):
        given = ", ".join(
            [*(type(x).__name__ for x in built.args), *(f"{k}=" for k in built.kwargs)]
        )
        raise BadModel(
            f"{fuser.name} cannot take the model's inputs ({problem}); it is called as "
            f"function({given}). If it is a fuser, which takes (model, inputs), give it under "
            "`use`, or without `fn:`"
        )
    holdings = Holdings.of(function)
    own = replace(built, samples=((),), holdings=holdings.without(built.holdings))
    if device.torch_device.type != "cpu":
        build.move(own, device.torch_device)
    if dtype := cast_dtype(built.workload):
        build.cast(own, dtype)
    if not built.workload.step.is_users_step:
        build.set_mode(own)
    return replace(built, model=function, holdings=holdings)


def why_not_callable_with(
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
