"""Casts a built model to another dtype, or moves it to another device."""

from __future__ import annotations

from dataclasses import replace

import torch

from ..recipes.cast import as_leaf, casting_to, convert_inputs, convert_weights
from ..state import layouts, nested
from .model import BuiltModel


def cast(built: BuiltModel, dtype: torch.dtype) -> BuiltModel:
    """Casts every floating-point weight and input."""
    return _convert(built, casting_to(dtype))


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
        built.samples, lambda x: x if x.is_leaf else as_leaf(x.detach(), x)
    )
    return replace(built, samples=samples)


def _convert(built: BuiltModel, change: layouts.Change) -> BuiltModel:
    """Applies `change` to the weights, in place, and to a copy of the inputs."""
    convert_weights(built.holdings, change)
    return replace(built, samples=convert_inputs(built.samples, change))
