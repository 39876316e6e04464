"""Finds the huge values, such as -1e9, with which a model masks some elements of an output.

They would set the scale of every bound, and so excuse any mistake in the other elements.
"""

from __future__ import annotations

import torch
from torch import Tensor

from . import measures

_SMALLEST_MASK = 1e3
_SUMMED_MASKS = 4  # masks that are added to each other give multiples of one value
_GAP = 50  # a mask value is at least this many times as large as any other


def find(tensor: Tensor) -> Tensor | None:
    """Returns where a tensor holds mask values, or None if it has none."""
    if not tensor.is_floating_point() or tensor.element_size() == 1:
        return None
    largest = measures.largest(tensor)
    if largest < _SMALLEST_MASK:
        return None
    positions = (tensor.abs() >= largest / _SUMMED_MASKS) & tensor.isfinite()
    others = measures.largest(tensor.masked_fill(positions, 0))
    return positions if 0 < others <= largest / _GAP else None


def shared(positions: Tensor | None, got: Tensor, want: Tensor, relative: float) -> Tensor | None:
    """Returns those of eager's mask positions at which `got` has the same value."""
    if positions is None or got.dtype != want.dtype:
        return None
    return positions & torch.isclose(got, want, rtol=relative, atol=0)


def restored(positions: Tensor | None, got: Tensor, want: Tensor) -> Tensor:
    """Puts eager's mask values in place of those of another dtype, which has its own extremes."""
    if positions is None:
        return got
    return torch.where(positions & (got * want.sign() >= _SMALLEST_MASK), want, got)


def zeroed(tensor: Tensor, positions: Tensor | None) -> Tensor:
    return tensor if positions is None else tensor.masked_fill(positions, 0)
