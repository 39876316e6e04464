"""Finds the weights of a model that is a function or a plain object."""

from __future__ import annotations

import contextlib
import functools
import inspect
import types
from typing import Any

import torch

from ..contract.paths import is_installed


def captured_weights(model: Any) -> tuple[tuple[torch.nn.Module, ...], tuple[torch.Tensor, ...]]:
    """The modules and tensors that the model is, closes over, or is bound to."""
    found: dict[int, Any] = {}
    waiting = [model]
    while waiting and len(found) < 10_000:
        item = waiting.pop(0)
        if id(item) in found:
            continue
        found[id(item)] = item
        if isinstance(item, functools.partial):
            waiting += [item.func, *item.args, *item.keywords.values()]
        elif inspect.ismethod(item):
            waiting.append(item.__self__)
        elif inspect.isfunction(item):
            for cell in item.__closure__ or ():
                with contextlib.suppress(ValueError):  # a variable that has no value yet
                    waiting.append(cell.cell_contents)
            if not is_installed(item.__code__.co_filename):  # a library's globals are not weights
                waiting += [item.__globals__.get(name) for name in item.__code__.co_names]
        elif type(item) in (tuple, list, dict):
            waiting += item.values() if isinstance(item, dict) else item
        elif not isinstance(item, (torch.nn.Module, torch.Tensor, type, types.ModuleType)):
            waiting += getattr(item, "__dict__", {}).values()
    return (
        tuple(item for item in found.values() if isinstance(item, torch.nn.Module)),
        tuple(item for item in found.values() if isinstance(item, torch.Tensor)),
    )
