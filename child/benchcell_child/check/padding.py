"""Finds the padding masks and lengths among a model's inputs, and makes others like them.

A new one is padded on the right, keeps at least one token in each row, and keeps the order of the
rows' lengths. Rows only get shorter, so no padding token becomes a real one. Causal and other
structured masks are left alone.
"""

from __future__ import annotations

import contextlib
import inspect
import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..cell.model import BuiltModel
from ..state import layouts

_MASK_NAME, _LENGTHS_NAME = re.compile("mask|pad", re.I), re.compile("len", re.I)
_INTEGERS = (torch.int16, torch.int32, torch.int64)
_MASKED = -1e4
_HUGE = 1e3  # an additive mask is at least this far below zero
_LEAST_SHARE, _MOST_SHARE = 0.3, 0.8  # of its length that a shortened row keeps


@dataclass(frozen=True)
class Padding:
    """One input that says how many tokens of each row are real."""

    lengths: Tensor
    size: int  # of a row, with its padding
    encode: Callable[[Tensor], Tensor]  # gives the input's values for other lengths
    is_a_width: bool = False  # whether the model's vectors also have as many features as `size`

    def hide(self, result: Tensor) -> Tensor:
        """Zeroes a result at the padded positions. Correct implementations differ there."""
        rows, shape = len(self.lengths), result.shape
        padded = (torch.arange(self.size) >= self.lengths[:, None]).to(result.device)
        if rows > 1 and shape[:1] == (rows * self.size,):
            return _zeroed(result, padded.reshape(-1, *[1] * (len(shape) - 1)))
        pairs = [(0, dim) for dim in range(1, len(shape)) if shape[0] == rows]
        pairs += [(1, 0)] if shape[1:2] == (rows,) else []  # the sequence comes first
        pairs = [(batch, dim) for batch, dim in pairs if shape[dim] == self.size]
        if self.is_a_width and result.is_floating_point():  # features come last, and all count
            pairs = [pair for pair in pairs if pair[1] != len(shape) - 1][:1]
        for batch, dim in pairs:
            sizes = [size if i in (batch, dim) else 1 for i, size in enumerate(shape)]
            result = _zeroed(result, (padded if batch < dim else padded.t()).reshape(sizes))
        return result


def _zeroed(result: Tensor, positions: Tensor) -> Tensor:
    """A huge negative value stays one: it is there to keep that position from being chosen."""
    blank = result.new_zeros(())
    if result.is_floating_point():
        blank = torch.where(result < _MASKED * 0.9, result.new_full((), _MASKED), blank)
    return torch.where(positions, blank, result)


def find_paddings(built: BuiltModel, inputs: Mapping[str, Tensor]) -> dict[str, Padding]:
    """Returns the masks and lengths among the inputs, by path."""
    inputs = {path: x for path, x in inputs.items() if layouts.is_ordinary(x) and x.numel()}
    parameters, found = _parameter_names(built), dict[str, Padding]()
    for path, tensor in inputs.items():
        name = path + parameters.get(path, "")
        others = [x.shape for other, x in inputs.items() if other != path and x.dim()]
        tensor = tensor.detach()
        for kind in (_as_lengths, _as_shares, _as_mask):
            if padding := kind(tensor, name, others):
                found.setdefault(path, padding)
    found = found or _padded_by_id(built, inputs)
    widths = _widths(built, inputs) if found else set()
    return {path: replace(one, is_a_width=one.size in widths) for path, one in found.items()}


def _widths(built: BuiltModel, inputs: Mapping[str, Tensor]) -> set[int]:
    """Returns the numbers of features that the model's weights and inputs show."""
    weights = [x for x in built.weights().values() if layouts.is_ordinary(x) and x.dim()]
    layers = (layer for module in built.modules for layer in module.modules())
    widths = {x.shape[-1] for x in weights if x.is_floating_point()}
    widths |= {layer.out_features for layer in layers if isinstance(layer, torch.nn.Linear)}
    vectors = (x.shape for x in inputs.values() if x.is_floating_point() and x.dim() == 3)
    return widths | {shape[2] for shape in vectors if shape[1] == shape[2]}


def _padded_by_id(built: BuiltModel, inputs: Mapping[str, Tensor]) -> dict[str, Padding]:
    """Returns the rows of tokens, if the model's embedding has an id that stands for padding."""
    layers = (layer for module in built.modules for layer in module.modules())
    ids = {layer.padding_idx for layer in layers if isinstance(layer, torch.nn.Embedding)} - {None}
    tokens = [(path, x) for path, x in inputs.items() if x.dtype in _INTEGERS and x.dim() == 2]
    if len(ids) != 1 or not tokens or tokens[0][1].shape[1] < 2:
        return {}
    (pad,), (path, x) = ids, tokens[0]
    rows, size = x.shape

    def encode(new: Tensor) -> Tensor:
        return x.cpu().masked_fill(torch.arange(size) >= new[:, None], pad or 0)

    return {path: Padding(torch.full((rows,), size), size, encode)}


def hide_padded(paddings: Mapping[str, Padding], result: Tensor) -> Tensor:
    """Zeroes a result wherever one of the inputs says that it is padding."""
    can_be_hidden = layouts.is_ordinary(result) and (
        result.element_size() > 1 or not result.is_floating_point()
    )
    for padding in paddings.values() if can_be_hidden else ():
        if int(padding.lengths.min()) < padding.size:
            result = padding.hide(result)
    return result


def other_paddings(paddings: Mapping[str, Padding]) -> list[dict[str, Tensor]]:
    """Returns values for a batch that keeps its longest row, and for one in which all are short."""
    batches = []
    for keeps_longest in (True, False):
        lengths = {path: _shortened(one.lengths, keeps_longest) for path, one in paddings.items()}
        if any(not torch.equal(lengths[path], one.lengths) for path, one in paddings.items()):
            batches.append({path: one.encode(lengths[path]) for path, one in paddings.items()})
    return batches


def _shortened(lengths: Tensor, keeps_longest: bool) -> Tensor:
    """Shortens short rows most. Of equally long ones, the later get shorter, as packing needs."""
    shares = torch.linspace(_MOST_SHARE, _LEAST_SHARE, len(lengths), dtype=torch.float64)
    shares[0] = 1.0 if keeps_longest else shares[0]
    ranks = lengths.sort(descending=True, stable=True).indices.argsort()
    return (lengths * shares[ranks]).long().clamp(min=1)


def _parameter_names(built: BuiltModel) -> dict[str, str]:
    """Returns the name of the model's parameter that receives each positional input, by path."""
    is_module = isinstance(built.model, torch.nn.Module)
    with contextlib.suppress(TypeError, ValueError, AttributeError):  # it has no signature
        names = inspect.signature(built.model.forward if is_module else built.model).parameters
        return {f"input[{i}]": name for i, name in enumerate(names)}
    return {}


def _as_lengths(x: Tensor, name: str, others: list[torch.Size]) -> Padding | None:
    is_named = bool(_LENGTHS_NAME.search(name))
    if x.dtype not in _INTEGERS or x.dim() > 1 or int(x.min()) < 1 or not (x.dim() or is_named):
        return None
    lengths, longest = x.reshape(-1).long().cpu(), int(x.max())
    sizes = [size for size in _row_sizes(len(lengths), others) if size >= max(longest, 2)]
    is_packed = len(lengths) > 1 and any(int(x.sum()) == shape[0] for shape in others)
    if not sizes or is_packed or not (is_named or longest in sizes or int(x.min()) == longest > 1):
        return None
    size = longest if longest in sizes else sizes[0]
    return Padding(lengths, size, lambda new: new.reshape(x.shape).to(x.dtype))


def _as_shares(x: Tensor, name: str, others: list[torch.Size]) -> Padding | None:
    """Reads lengths that are given as shares of the longest one."""
    if not (_LENGTHS_NAME.search(name) and x.is_floating_point() and x.dim() == 1):
        return None
    sizes = [size for size in _row_sizes(len(x), others) if size > 1]
    if not sizes or float(x.min()) <= 0 or float(x.max()) != 1:
        return None
    lengths = (x.cpu().double() * sizes[0]).round().long().clamp(min=1)

    def encode(new: Tensor) -> Tensor:  # off the boundary, where rounding would decide
        return torch.where(new < sizes[0], (new - 0.25) / sizes[0], 1.0).to(x.dtype)

    return Padding(lengths, sizes[0], encode)


def _row_sizes(rows: int, shapes: list[torch.Size]) -> list[int]:
    """Returns the other sizes of the inputs that have this many rows, in their first or second."""
    found = [shape[1:] for shape in shapes if shape[0] == rows]
    found += [shape[:1] for shape in shapes if shape[1:2] == (rows,)]
    return [size for sizes in found for size in sizes]


def _as_mask(x: Tensor, name: str, others: list[torch.Size]) -> Padding | None:
    is_named = bool(_MASK_NAME.search(name))
    if x.is_complex() or x.dim() < (1 if is_named else 2) or (size := x.shape[-1]) < 2:
        return None
    keep = x[(0,) * x.dim()].item()  # a row's first token is real
    if keep not in (0, 1) or layouts.may_overlap(x):
        return None
    rows = x.shape[0] if x.dim() > 1 else 1
    fits = size in _row_sizes(rows, others) or (rows == 1 and any(size in one for one in others))
    if not fits or (pad := _pad_value(x, keep, name)) is None:
        return None
    is_real = (x == keep).reshape(rows, -1, size).cpu()
    lengths, positions = is_real[:, 0].sum(1), torch.arange(size)
    if int(lengths.min()) < 1 or bool((is_real != (positions < lengths[:, None, None])).any()):
        return None  # it is not padded on the right, or differs between queries
    steps = lengths.diff()
    is_staircase = rows == size or (rows > 2 and bool((steps == 1).all()))
    if x.dim() == 2 and is_staircase and bool((steps >= 0).all() and steps.any()):
        return None  # its rows are the queries of a causal mask

    def encode(new: Tensor) -> Tensor:
        padded = (positions >= new[:, None, None]).expand(is_real.shape).reshape(x.shape)
        return torch.full(x.shape, keep, dtype=x.dtype).masked_fill(padded, pad)

    return Padding(lengths, size, encode)


def _pad_value(x: Tensor, keep: float, name: str) -> float | None:
    """Returns the value that marks padding, or None if the tensor does not look like a mask."""
    if x.dtype == torch.bool:
        return not keep
    lowest, highest = float(x.min()), float(x.max())
    if keep == 0 and lowest < -_HUGE and highest == 0:
        return lowest if bool(((x == 0) | (x == lowest)).all()) else None
    if not bool(((x == 0) | (x == 1)).all()):
        return None
    is_named = bool(_MASK_NAME.search(name))
    is_broadcast = x.dim() == 4 and x.shape[1:3] == (1, 1)
    if keep == 1:  # a tensor of ones that is not shaped like a mask is only data
        return 0 if is_named or is_broadcast or x.dim() == 2 else None
    if not (is_named or is_broadcast):
        return None  # such as token types, or a hidden state
    is_additive = (
        x.is_floating_point() and highest == 0 and (is_broadcast or "mask" in name.lower())
    )
    return -math.inf if is_additive else 1
