"""Makes other input values that are as valid for a model as those that its factory built.

Nothing is known about the model, so each tensor keeps every structure that it is seen to have:
its range, its zeros and infinities, symmetry, order, sums of one, and which ids are equal.
Tensors that steer the computation (masks, offsets, lengths, constants) are not changed, because
a compiler may rightly specialise on them, unless there is nothing else to change.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import torch
from torch import Generator, Tensor

from ..cell.build import build
from ..cell.inputs import Inputs, Values
from ..preparation import PreparedCell
from ..state.contents import digest

Variation = Callable[[Tensor, Generator], Tensor]


class ValueSource:
    """Derives any number of sets of new values from the first ones."""

    def __init__(self, first: Values) -> None:
        self._first = {path: x for path, x in first.items() if x.numel() and _is_supported(x)}
        sizes = {size for tensor in first.values() for size in tensor.shape}
        chosen = {path: _variation_for_data(x, sizes) for path, x in self._first.items()}
        self._variations = {path: vary for path, vary in chosen.items() if vary}
        if not self._variations:
            self._variations = dict.fromkeys(self._first, _last_resort)

    def draw(self, seed: int) -> Values:
        generator = Generator().manual_seed(seed)
        first = self._first
        return {
            path: vary(_widened(first[path]), generator).to(first[path].dtype)
            for path, vary in self._variations.items()
        }

    def larger(self, scale: float) -> Values:
        """Scales the inputs that are data. One with a bounded range, such as an image, keeps it."""
        new = {}
        for path, vary in self._variations.items():
            x = _widened(self._first[path])
            if vary in (_scale_each, _scale_rows_and_columns) and _has_room(x, scale):
                new[path] = (x * scale).to(self._first[path].dtype)
        return new


def _has_room(x: Tensor, scale: float) -> bool:
    """Whether nothing shows that the values must stay in a range that the scale would leave."""
    x = torch.view_as_real(x.resolve_conj()) if x.is_complex() else x
    if not x.sum().isfinite():
        return False  # it is a mask or a bias
    lowest, highest = float(x.min()), float(x.max())
    if lowest >= -1 and highest <= 1:
        return max(-lowest, highest) * scale <= 1
    # Uniform values span 3.5 standard deviations, and this many normal ones over 4.
    return x.numel() < 256 or highest - lowest > 3.8 * float(x.std())


def other_scalars(first: Values, seed: int) -> Values:
    """Varies the tensors that hold one number with a fraction, such as a scale or a rate.

    Only the fraction shrinks, so a probability stays one and a factor above 1 stays above 1.
    """
    generator, new = Generator().manual_seed(seed), {}
    for path, tensor in first.items():
        if tensor.numel() == 1 and tensor.is_floating_point():
            x = _widened(tensor)
            if x.isfinite() and x != x.trunc():
                share = (_factors(x.shape, generator) + 1) / 3
                new[path] = (x.trunc() + x.frac() * share).to(tensor.dtype)
    return new


def values_from_factory(cell: PreparedCell, first: Values, seed: int) -> Values:
    """Calls the factory again with another seed, and returns the inputs that it has changed.

    These are sure to be valid. They are only the second choice, because the model is built again
    and many factories fix their own seed.
    """
    workload = dataclasses.replace(cell.workload, seed=cell.workload.seed + seed)
    new = Inputs(build(workload, cell.device)).values()
    cell.threads.restore_count()
    fits = first.keys() == new.keys() and all(new[p].shape == first[p].shape for p in first)
    return {p: x for p, x in new.items() if digest([x]) != digest([first[p]])} if fits else {}


def _is_supported(x: Tensor) -> bool:
    integers = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
    return x.is_floating_point() or x.is_complex() or x.dtype in integers


def _widened(x: Tensor) -> Tensor:
    """Returns 8-bit and 16-bit floats as float32, in which every operator exists."""
    return x.float() if x.is_floating_point() and x.element_size() < 4 else x


def _variation_for_data(x: Tensor, input_sizes: set[int]) -> Variation | None:
    """Chooses how to vary a tensor of data. Returns None for one that steers the computation."""
    x = _widened(x)
    if x.is_complex():
        return _scale_rows_and_columns if _is_symmetric(x) else _scale_each
    lowest, highest = x.min(), x.max()
    if _holds_throughout(x, lambda part: (part == lowest) | (part == highest)):
        return None  # a mask or a constant
    if not x.is_floating_point() or _holds_throughout(x, lambda part: part == part.round()):
        is_lengths = x.dim() == 1 and float(x.sum()) in input_sizes
        return None if is_lengths or _is_sorted(x) else _other_ids
    if _is_symmetric(x):
        return _scale_rows_and_columns
    for measure in (_sums, _norms):
        for dim in {x.dim() - 1, min(1, x.dim() - 1)}:
            if (lowest >= 0 or measure is _norms) and _is_one(measure(x, dim)):
                return _normalised(measure, dim)
    if _is_sorted(x):
        return _shrink_range
    return _scale_each


def _holds_throughout(x: Tensor, condition: Callable[[Tensor], Tensor]) -> bool:
    flat = x.reshape(-1)
    return bool(condition(flat[:64]).all() and condition(flat).all())  # most fail at once


def _is_sorted(x: Tensor) -> bool:
    return bool((x[..., 1:] >= x[..., :-1]).all()) and x.shape[-1] > 1


def _is_symmetric(x: Tensor) -> bool:
    if x.dim() < 2 or not x.shape[-1] == x.shape[-2] > 1:
        return False
    largest = float(x.abs().nan_to_num(0, 0).max())
    return torch.allclose(x, x.mH, rtol=1e-2, atol=1e-5 * largest, equal_nan=True)


def _sums(x: Tensor, dim: int) -> Tensor:
    return x.sum(dim, keepdim=True)


def _norms(x: Tensor, dim: int) -> Tensor:
    return x.square().sum(dim, keepdim=True).sqrt()


def _is_one(x: Tensor) -> bool:
    return bool(((x - 1).abs() < 1e-2).all())


def _factors(shape: torch.Size, generator: Generator) -> Tensor:
    return torch.rand(shape, generator=generator) + 0.5


def _scale_each(x: Tensor, generator: Generator) -> Tensor:
    """Multiplies each element by its own factor, and keeps the result in the tensor's range."""
    new = x * _factors(x.shape, generator)
    if x.is_complex():
        return new
    finite = x.nan_to_num(0, 0, 0) if not x.sum().isfinite() else x
    lowest, highest = finite.min(), finite.max()
    is_triangular = x.dim() >= 2 and (torch.equal(x, x.tril()) or torch.equal(x, x.triu()))
    if lowest < 0 < highest and not is_triangular:  # a Cholesky factor's diagonal is positive
        new = torch.where(torch.rand(x.shape, generator=generator) < 0.5, new, -new)
    # Clamping would create ties, which implementations of sort and topk may break differently.
    return torch.where((new >= lowest) & (new <= highest), new, x)


def _scale_rows_and_columns(x: Tensor, generator: Generator) -> Tensor:
    """Returns D x D for a positive diagonal D, which stays symmetric and positive definite."""
    scale = (_factors(x.shape[:-1], generator) + 0.5) / 2
    return x * (scale.unsqueeze(-1) * scale.unsqueeze(-2))


def _normalised(measure: Callable[[Tensor, int], Tensor], dim: int) -> Variation:
    """Returns a variation for probabilities or unit vectors."""

    def vary(x: Tensor, generator: Generator) -> Tensor:
        new = x * _factors(x.shape, generator)
        return new / measure(new, dim)

    return vary


def _shrink_range(x: Tensor, generator: Generator) -> Tensor:
    """Moves sorted values towards the lowest one, which keeps their order."""
    lowest = x.nan_to_num(0, 0, 0).min()
    return lowest + (x - lowest) * (_factors(torch.Size(), generator) + 1) / 3


def _other_ids(x: Tensor, generator: Generator) -> Tensor:
    """Replaces each distinct id with one between itself and the next lower one.

    No id grows, so it stays inside its own table. Equal ids stay equal, the order is kept, and so
    are the lowest, the highest and the negative ids, which often have a special meaning. Where
    the ids leave no gaps, they are shuffled instead.
    """
    ids, positions = x.unique(return_inverse=True)
    ids = ids.double() if x.is_floating_point() else ids.long()
    gaps = (ids.diff(prepend=ids[:1]) - 1).clamp(min=0)
    gaps[-1] = 0
    gaps[1:][ids[:-1] < 0] = 0
    steps = (torch.rand(ids.shape, generator=generator).double() * (gaps + 1)).floor().to(ids.dtype)
    new = (ids - torch.minimum(steps, gaps))[positions].to(x.dtype)
    return new if 10 * int((new != x).sum()) >= x.numel() else _shuffled(x, generator)


def _shuffled(x: Tensor, generator: Generator) -> Tensor:
    """Shuffles the rows if there are several, because columns may have different ranges."""
    dim = 0 if x.shape[0] > 2 else x.dim() - 1
    return x.index_select(dim, torch.randperm(x.shape[dim], generator=generator))


def _last_resort(x: Tensor, generator: Generator) -> Tensor:
    """Varies a mask, a constant or sorted ids, for a model that has no other input."""
    if x.is_floating_point() or x.is_complex():
        return x * (_factors(x.shape, generator) + 0.5) / 2
    return _shuffled(x, generator) if x.dim() else x
