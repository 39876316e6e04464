"""Converts a model's weights and inputs to another dtype, or moves them to another device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..contract.recipe_options import Options
from ..state import layouts, nested
from ..state.holdings import Holdings
from ..state.walk import walk
from .serving import Applied, Call


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Casts the weights in place. The wrapped callable casts the inputs of each call."""
    change = casting_to(getattr(torch, str(options.cast)))
    convert_weights(Holdings.of(model), change)

    def cast(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return change(value)
        if type(value) in (tuple, list):
            return type(value)(map(cast, value))
        if type(value) is dict:
            return {key: cast(item) for key, item in value.items()}
        if isinstance(value, (tuple, *nested.NOT_DATA)) or not hasattr(value, "__dict__"):
            return nested.map_tensors(value, change)
        for slot in walk(value):  # an object such as a key-value cache must stay the caller's
            if isinstance(tensor := slot.get(), torch.Tensor):
                slot.set(change(tensor))
        return value

    def casting_inputs(run: Call) -> Call:
        return lambda *args, **kwargs: run(*cast(args), **cast(kwargs))

    return Applied(model, wrap=casting_inputs, samples=convert_inputs(samples, change))


def casting_to(dtype: torch.dtype) -> layouts.Change:
    return lambda x: x.to(dtype) if x.is_floating_point() else x


def convert_weights(holdings: Holdings, change: layouts.Change) -> None:
    """Applies `change` to every tensor that a model holds, in place."""
    change_weight = layouts.keeping_strides(change)
    for module in holdings.modules.values():
        module._apply(change_weight)  # what Module.to calls, in torch 2.0 to 2.14
    weights = set(map(id, holdings.weights().values()))
    converted: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
    for slot in walk(holdings.modules):  # tensors that are neither parameters nor buffers
        if slot.in_module and type(x := slot.get()) is torch.Tensor and id(x) not in weights:
            slot.set(converted.setdefault(id(x), (x, as_leaf(change_weight(x), x)))[1])
    for tensor in holdings.tensors.values():
        _replace_contents(tensor, change_weight)
    for optimizer in holdings.optimizers:
        if optimizer.state:  # loading gives the state the dtype and the device of the weights
            optimizer.load_state_dict(optimizer.state_dict())


def _replace_contents(tensor: torch.Tensor, change: layouts.Change) -> None:
    """Converts a tensor in place, because a closure refers to this very object."""
    if layouts.is_sparse(tensor) and tensor.layout != torch.sparse_coo:
        # Assigning to `data` would change a compressed tensor's dtype but not its values.
        if (changed := as_leaf(change(tensor), tensor)) is not tensor:
            torch.utils.swap_tensors(tensor, changed)
        return
    changed = change(tensor.data)
    if torch._has_compatible_shallow_copy_type(tensor, changed):
        tensor.data = changed
    elif isinstance(tensor, torch.nn.Parameter):  # `data` cannot move to some devices, such as XLA
        torch.utils.swap_tensors(tensor, torch.nn.Parameter(changed, tensor.requires_grad))
    else:
        torch.utils.swap_tensors(tensor, as_leaf(changed, tensor))


def convert_inputs(inputs: Any, change: layouts.Change) -> Any:
    """Returns a copy of nested inputs in which each tensor is changed, and keeps its layout."""
    distinct = {id(tensor): tensor for tensor in nested.tensors(inputs).values()}
    change = layouts.keeping_strides(change, together=distinct.values())

    def converted(tensor: torch.Tensor) -> torch.Tensor:
        with torch.inference_mode(tensor.is_inference()):
            return as_leaf(change(tensor), tensor)

    return nested.map_tensors(inputs, converted)


def as_leaf(changed: torch.Tensor, original: torch.Tensor) -> torch.Tensor:
    if changed is original:
        return original
    if changed.requires_grad:
        changed = changed.detach()
    return changed.requires_grad_() if original.requires_grad else changed
