"""Sizes of tensors and distances between them, computed in pieces so that little memory is used."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

_PIECE = 1 << 18  # elements


def is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _pieces(*tensors: Tensor) -> Iterator[tuple[Tensor, ...]]:
    wide = torch.complex128 if any(tensor.is_complex() for tensor in tensors) else torch.float64
    for parts in zip(*(tensor.flatten().split(_PIECE) for tensor in tensors)):
        if parts[0].numel():
            yield tuple(part.to(wide) for part in parts)


def _finite(piece: Tensor) -> Tensor:
    """Replaces NaN and infinity with zero."""
    return piece if piece.sum().isfinite() else torch.where(piece.isfinite(), piece, 0)


def _gaps(got: Tensor, want: Tensor) -> Tensor:
    """Returns each distance: zero for the same NaN or infinity, infinite if only one has it."""
    gaps = (got - want).abs()
    if gaps.sum().isfinite():
        return gaps
    same = (got == want) | (got.isnan() & want.isnan())
    return gaps.nan_to_num(math.inf, math.inf).masked_fill(same, 0)


def finite_share(tensor: Tensor) -> float:
    """Returns the share of elements that are neither NaN nor infinite."""
    if not is_inexact(tensor) or not tensor.numel():
        return 1.0
    if tensor.element_size() >= 4 and tensor.sum().isfinite():
        return 1.0
    return sum(int(piece.isfinite().sum()) for (piece,) in _pieces(tensor)) / tensor.numel()


def mean(tensor: Tensor) -> float:
    total = sum(float(_finite(piece).real.sum()) for (piece,) in _pieces(tensor))
    return total / max(tensor.numel(), 1)


def mean_product(one: Tensor, other: Tensor) -> float:
    total = sum(float(torch.vdot(_finite(a), _finite(b)).real) for a, b in _pieces(one, other))
    return total / max(one.numel(), 1)


def rms(tensor: Tensor) -> float:
    """Returns the root mean square, counting NaN and infinity as zero."""
    total = sum(float(torch.linalg.vector_norm(_finite(x))) ** 2 for (x,) in _pieces(tensor))
    return math.sqrt(total / max(tensor.numel(), 1))


def largest(tensor: Tensor) -> float:
    return max((float(_finite(piece).abs().max()) for (piece,) in _pieces(tensor)), default=0.0)


def count_unequal(got: Tensor, want: Tensor) -> int:
    return int((got != want).sum())


@dataclass(frozen=True)
class Distance:
    """How far two tensors are apart: the RMS and the largest of their elements' differences."""

    rms: float = 0.0
    largest: float = 0.0
    within_bounds: bool = True


def distance(got: Tensor, want: Tensor, absolute: float = 0.0, relative: float = 0.0) -> Distance:
    """Compares two tensors. An element is within bounds at `absolute + relative * abs(want)`."""
    if is_identical(got, want):
        return Distance()
    squares, worst, within = 0.0, 0.0, is_inexact(want)
    for a, b in _pieces(got, want):
        gaps = _gaps(a, b)
        squares += float(gaps.square().sum())
        worst = max(worst, float(gaps.max()))
        within = within and bool((gaps <= absolute + relative * _finite(b).abs()).all())
    return Distance(math.sqrt(squares / max(got.numel(), 1)), worst, within)


def outside(got: Tensor, want: Tensor, absolute: float, relative: float) -> tuple[Tensor, int]:
    """Returns which elements are out of bounds, and the flat index of the farthest."""
    marks, worst, farthest, start = [], -1.0, 0, 0
    for a, b in _pieces(got, want):
        gaps = _gaps(a, b)
        marks.append(gaps > absolute + relative * _finite(b).abs())
        if float(gaps.max()) > worst:
            worst, farthest = float(gaps.max()), start + int(gaps.argmax())
        start += len(gaps)
    return torch.cat(marks).reshape(want.shape), farthest


def is_identical(got: Tensor, want: Tensor) -> bool:
    is_float8 = got.is_floating_point() and got.element_size() == 1  # it has no `equal`
    return got.dtype == want.dtype and not is_float8 and torch.equal(got, want)
