"""Casts a built model to another dtype, or moves it to another device."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from ..state import layouts, nested
from ..state.walk import walk
from .model import BuiltModel


def cast(built: BuiltModel, dtype: torch.dtype) -> BuiltModel:
    """Casts every floating-point weight and input."""
    return _convert(built, lambda x: x.to(dtype) if x.is_floating_point() else x)


def move(built: BuiltModel, device: torch.device) -> BuiltModel:
    return _convert(built, lambda x: x.to(device))


def set_mode(built: BuiltModel) -> None:
    """Calls `train()` or `eval()` on the modules, as the cell's mode says."""
    for module in built.modules:
        if hasattr(module, "training"):  # a frozen TorchScript module has no mode
            module.train(bool(built.workload.step.module_training))


def detach_inputs(built: BuiltModel) -> BuiltModel:
    """Cuts the inputs off from the graph that made them, which only one backward pass can use."""
    samples = nested.map_tensors(
        built.samples, lambda x: x if x.is_leaf else _as_leaf(x.detach(), x)
    )
    return replace(built, samples=samples)


def _convert(built: BuiltModel, change: layouts.Change) -> BuiltModel:
    """Applies `change` to the weights, in place, and to a copy of the inputs."""
    change_weight = layouts.keeping_strides(change)
    for module in built.modules:
        module._apply(change_weight)  # what Module.to calls, in torch 2.0 to 2.14
    weights = set(map(id, built.weights().values()))
    converted: dict[int, tuple[torch.Tensor, torch.Tensor]] = {}
    for slot in walk(built.holdings.modules):  # tensors that are neither parameters nor buffers
        if slot.in_module and type(x := slot.get()) is torch.Tensor and id(x) not in weights:
            slot.set(converted.setdefault(id(x), (x, _as_leaf(change_weight(x), x)))[1])
    for tensor in built.holdings.tensors.values():
        _replace_contents(tensor, change_weight)
    for optimizer in built.holdings.optimizers:
        if optimizer.state:  # loading gives the state the dtype and the device of the weights
            optimizer.load_state_dict(optimizer.state_dict())
    return replace(built, samples=convert_inputs(built.samples, change))


def _replace_contents(tensor: torch.Tensor, change: layouts.Change) -> None:
    """Converts a tensor in place, because a closure refers to this very object."""
    if layouts.is_sparse(tensor) and tensor.layout != torch.sparse_coo:
        # Assigning to `data` would change a compressed tensor's dtype but not its values.
        if (changed := _as_leaf(change(tensor), tensor)) is not tensor:
            torch.utils.swap_tensors(tensor, changed)
        return
    changed = change(tensor.data)
    if torch._has_compatible_shallow_copy_type(tensor, changed):
        tensor.data = changed
    elif isinstance(tensor, torch.nn.Parameter):  # `data` cannot move to some devices, such as XLA
        torch.utils.swap_tensors(tensor, torch.nn.Parameter(changed, tensor.requires_grad))
    else:
        torch.utils.swap_tensors(tensor, _as_leaf(changed, tensor))


def convert_inputs(inputs: Any, change: layouts.Change) -> Any:
    """Returns a copy of nested inputs in which each tensor is changed, and keeps its layout."""
    distinct = {id(tensor): tensor for tensor in nested.tensors(inputs).values()}
    change = layouts.keeping_strides(change, together=distinct.values())

    def converted(tensor: torch.Tensor) -> torch.Tensor:
        with torch.inference_mode(tensor.is_inference()):
            return _as_leaf(change(tensor), tensor)

    return nested.map_tensors(inputs, converted)


def _as_leaf(changed: torch.Tensor, original: torch.Tensor) -> torch.Tensor:
    if changed is original:
        return original
    if changed.requires_grad:
        changed = changed.detach()
    return changed.requires_grad_() if original.requires_grad else changed
