"""Quantises a model's linear layers with torchao, in place."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from ..contract.recipe_options import Options
from ..state.holdings import Holdings
from .serving import Applied

INT4_GROUP_SIZE = 32


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """The handle is the list of the layers whose weights have been replaced."""
    config, changed = torchao_config(options), []
    for layer in linear_layers(model):
        # MultiheadAttention reads this layer's weight directly, without calling the layer.
        is_called = not isinstance(layer, nn.modules.linear.NonDynamicallyQuantizableLinear)
        fits = options.quantize != "int4-weight-only" or layer.in_features % INT4_GROUP_SIZE == 0
        if is_called and fits:
            before = type(layer.weight)
            importlib.import_module("torchao.quantization").quantize_(layer, config)
            changed += [layer] if type(layer.weight) is not before else []
    return Applied(model, changed)


def linear_layers(model: Any) -> list[nn.Linear]:
    parts = (part for module in Holdings.of(model).modules.values() for part in module.modules())
    return list({part: None for part in parts if isinstance(part, nn.Linear)})


def torchao_config(options: Options) -> Any:
    torchao = importlib.import_module("torchao.quantization")
    # By default torchao changes inductor's global settings, which would mislabel the fuser.
    keep_settings = {"set_inductor_config": False}
    if options.quantize == "int8-dynamic":
        return torchao.Int8DynamicActivationInt8WeightConfig(**keep_settings)
    if options.quantize == "int8-weight-only":
        return torchao.Int8WeightOnlyConfig(**keep_settings)
    if options.device.startswith("cuda"):
        packing = "tile_packed_to_4d"
        return torchao.Int4WeightOnlyConfig(
            INT4_GROUP_SIZE, int4_packing_format=packing, **keep_settings
        )
    int4 = torch.int4  # type: ignore[attr-defined]
    return torchao.IntxWeightOnlyConfig(int4, torchao.PerGroup(INT4_GROUP_SIZE))
