"""Applies recipes to a model, and gives the result the model's own arguments and outputs."""

from __future__ import annotations

import contextlib
import functools
import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch

from ..contract.recipe_options import Options
from ..state.holdings import Holdings

Call = Callable[..., Any]


class Applied(NamedTuple):
    """What a recipe has made of a model."""

    call: Call  # with as little overhead as possible
    handle: Any = None  # such as a session or a program, which shows that the fuser ran
    wrap: Callable[[Call], Call] | None = None  # lets `call` take and return what the model does
    samples: Sequence[Any] | None = None  # set if `call` needs other inputs than the model did
    graph: Any = None  # set if `call` takes and returns only the tensors of this Graph
    file: Any = None  # what the runtime has loaded; it stays only if the options name a folder


Recipe = Callable[[Any, Sequence[Any], Options], Applied]


def arguments_of(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Returns the positional arguments and the keywords that a set of inputs stands for."""
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return tuple(inputs) if type(inputs) in (tuple, list) else (inputs,), {}


def serve(model: Any, samples: Sequence[Any], options: Options, recipes: Sequence[Recipe]) -> Call:
    """Applies the recipes in order, and returns a callable to use in place of the model."""
    if options.threads:
        torch.set_num_threads(options.threads)
    for module in () if options.training else Holdings.of(model).modules.values():
        if hasattr(module, "training"):  # a frozen TorchScript module has no mode
            module.eval()
    wraps = []
    with _gradients(options), _autocast(options):
        for recipe in recipes:
            applied = recipe(model, samples, options)
            model, samples = applied.call, applied.samples or samples
            wraps += [applied.wrap] if applied.wrap else []
    for wrap in reversed(wraps):
        model = wrap(model)

    def call(*args: Any, **kwargs: Any) -> Any:
        with _gradients(options), _autocast(options):
            return model(*args, **kwargs)

    return call


def _gradients(options: Options) -> Any:
    # Entering torch's context takes as long as a small operator does.
    return torch.no_grad() if torch.is_grad_enabled() and not options.training else _NO_CONTEXT


def _autocast(options: Options) -> Any:
    if not options.autocast:
        return _NO_CONTEXT
    kind, dtype = options.device.partition(":")[0], getattr(torch, options.autocast)
    return torch.autocast(kind, dtype, cache_enabled=False)


_NO_CONTEXT = contextlib.nullcontext()


def imported(folder: str, module: str, name: str) -> Any:
    """Returns one of the user's functions."""
    sys.path.insert(0, folder)
    return getattr(importlib.import_module(module), name)


def users_fuser(function: Call) -> Recipe:
    """Returns a recipe that calls the user's `function(model, inputs, **options)`."""
    return lambda model, samples, options: Applied(
        function(model, samples[0], **options.options or {})
    )


def with_keywords(function: Call, keywords: Mapping[str, Any]) -> Call:
    return functools.partial(function, **keywords)
