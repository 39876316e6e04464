"""Finds the weights that still have their trivial initial values, and makes others for them.

A new norm has a scale of 1 and a mean of 0, and a new adapter is all zeros. With those, a fuser can
leave a whole layer out and still be right.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from ..state import layouts

_LARGEST_BUFFER = 1 << 20  # elements; a larger one that is not a parameter is a cache
_VISIBLE = 0.25  # the size of the values that replace zeros, and scales that are almost zero


def trivial_levels(weights: Mapping[str, Tensor]) -> dict[str, float]:
    """Returns the value that fills each trivial weight, by name. An identity matrix has 0."""
    levels = {}
    for name, weight in weights.items():
        is_float = weight.is_floating_point() and weight.element_size() > 1
        if not (is_float and layouts.is_ordinary(weight) and weight.numel()):
            continue
        is_parameter = weight.requires_grad or isinstance(weight, torch.nn.Parameter)
        if not is_parameter and not 1 < weight.numel() <= _LARGEST_BUFFER:
            continue
        weight = weight.detach()
        first, last = (float(weight[(index,) * weight.dim()]) for index in (0, -1))
        if layouts.may_overlap(weight) or (first != last and not {first, last} <= {0, 1}):
            continue
        lowest, highest = float(weight.min()), float(weight.max())
        if lowest == highest and math.isfinite(first) and (is_parameter or first in (0, 1)):
            levels[name] = first
        elif is_parameter and (lowest, highest) == (0, 1) and _is_identity(weight):
            levels[name] = 0.0
    return levels


def _is_identity(weight: Tensor) -> bool:
    ones = int(weight.count_nonzero())
    return weight.dim() > 1 and ones == float(weight.sum(dtype=torch.float32)) == min(
        weight.shape[:2]
    )


def other_values(level: float, shape: torch.Size, generator: torch.Generator) -> Tensor:
    """Returns values such as training leaves. A scale or a variance keeps its sign."""
    if level:
        size = level if abs(level) > _VISIBLE / 25 else math.copysign(_VISIBLE, level)
        return size * (torch.rand(shape, generator=generator) + 0.5)
    fan_in = shape[1:].numel() if len(shape) > 1 and shape[0] > 1 else 1
    return torch.randn(shape, generator=generator) * _VISIBLE / math.sqrt(fan_in)
