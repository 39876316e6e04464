"""Finds the weights of a model that is a function or a plain object, and not a module."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from typing import Any

import torch

from ..contract.paths import is_installed

_MOST_OBJECTS = 10_000


def captured_objects(model: Any) -> list[Any]:
    """Returns the objects that the model is, closes over, or is bound to.

    Modules and tensors are included, but the search does not look inside them.
    """
    seen: dict[int, Any] = {}
    waiting = [model]
    while waiting and len(seen) < _MOST_OBJECTS:
        item = waiting.pop(0)
        if id(item) not in seen:
            seen[id(item)] = item
            waiting += _referents(item)
    return list(seen.values())


def step_objects(step: Any, inputs: Any) -> list[Any]:
    """Does the same for a training step, whose modules and optimisers may be among its inputs."""
    trained = (torch.nn.Module, torch.optim.Optimizer)
    roots = [step, *(item for item in captured_objects(inputs) if isinstance(item, trained))]
    for module in captured_objects(roots):
        for part in module.modules() if isinstance(module, torch.nn.Module) else ():
            roots += [x for x in vars(part).values() if isinstance(x, torch.optim.Optimizer)]
    return captured_objects(roots)


def _referents(item: Any) -> list[Any]:
    if isinstance(item, functools.partial):
        return [item.func, *item.args, *item.keywords.values()]
    if inspect.ismethod(item):
        return [item.__self__]
    if inspect.isfunction(item):
        referents = []
        for cell in item.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that has no value yet
                referents.append(cell.cell_contents)
        if not is_installed(item.__code__.co_filename):  # a library's globals are not weights
            referents += [item.__globals__.get(name) for name in item.__code__.co_names]
        return referents
    if type(item) in (tuple, list, dict):
        return list(item.values() if isinstance(item, dict) else item)
    if isinstance(item, (torch.nn.Module, torch.Tensor, type, types.ModuleType)):
        return []
    return list(getattr(item, "__dict__", {}).values())
