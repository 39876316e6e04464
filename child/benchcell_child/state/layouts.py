"""Reads, writes and converts tensors of any layout without changing the layout.

Strides, memory format and sparsity decide how fast a kernel is, so they are part of a benchmark.
"""

from __future__ import annotations

import collections
import contextlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.nn.parameter import is_lazy

Change = Callable[[Tensor], Tensor]

_INDICES = {
    torch.sparse_csr: ("crow_indices", "col_indices"),
    torch.sparse_bsr: ("crow_indices", "col_indices"),
    torch.sparse_csc: ("ccol_indices", "row_indices"),
    torch.sparse_bsc: ("ccol_indices", "row_indices"),
}


def is_sparse(tensor: Tensor) -> bool:
    return tensor.layout == torch.sparse_coo or tensor.layout in _INDICES


def is_ordinary(tensor: Tensor) -> bool:
    """Whether it is a strided array of numbers in memory, and not a wrapper around others."""
    if is_lazy(tensor):
        return False
    wraps = type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__
    special = wraps or tensor.is_nested or tensor.is_quantized or tensor.is_meta
    return tensor.layout == torch.strided and not special


def parts(tensor: Tensor) -> list[Tensor]:
    """Returns dense views of the memory behind a tensor: its values, and then any indices.

    Writing to a part changes the tensor. The list is empty for a layout that has no such views.
    """
    if is_lazy(tensor):
        return []
    with torch.inference_mode(tensor.is_inference()):
        tensor = tensor.detach()
        if tensor.layout == torch.sparse_coo:
            return [tensor._values(), tensor._indices()]
        if tensor.layout in _INDICES:
            return [tensor.values(), *(getattr(tensor, name)() for name in _INDICES[tensor.layout])]
        if tensor.is_nested:
            return [tensor.values()]
        if not is_ordinary(tensor):
            return []
        tensor = tensor.as_subclass(Tensor)
        if may_overlap(tensor):  # torch refuses to write to such a view
            return [tensor.as_strided((_extent(tensor),), (1,))]
        return [tensor]


def as_tensor(value: Any) -> Tensor | None:
    """Returns a tensor as it is, and one that shares a NumPy array's memory. Otherwise None."""
    if issubclass(type(value), Tensor):
        return value  # type: ignore[no-any-return]
    numpy = sys.modules.get("numpy")
    if numpy and issubclass(type(value), numpy.ndarray) and value.flags.writeable:
        with contextlib.suppress(TypeError, ValueError):  # a dtype or stride that torch lacks
            return torch.from_numpy(value)
    return None


def write(target: Tensor, values: Tensor) -> None:
    """Copies values into a tensor, even one that needs gradients or was made in inference mode."""
    with torch.inference_mode(target.is_inference()), torch.no_grad():
        target.copy_(values)


def differing_dims(one: Tensor, other: Tensor) -> list[int]:
    if one.is_nested or other.is_nested:
        return []
    return [dim for dim, sizes in enumerate(zip(one.shape, other.shape)) if sizes[0] != sizes[1]]


def _extent(tensor: Tensor) -> int:
    """Returns the number of elements of storage from the tensor's first one to its last."""
    if not tensor.numel():
        return 0
    return 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))


def may_overlap(tensor: Tensor) -> bool:
    """Whether two of the tensor's elements might be at the same place in memory."""
    reach = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1:
            if stride < reach:
                return True
            reach += (size - 1) * stride
    return False


def keeping_strides(change: Change, together: Iterable[Tensor] = ()) -> Change:
    """Wraps a cast, move or copy so that it keeps gaps and overlaps, which `Tensor.to` removes.

    Those of `together` that are views of one storage remain views of one storage.
    """
    views = collections.defaultdict(list)
    for tensor in filter(_can_be_viewed, together):
        views[_storage_key(tensor)].append(tensor)
    changed_spans: dict[tuple[int, torch.dtype], Tensor] = {}

    def changed(tensor: Tensor) -> Tensor:
        if not _can_be_viewed(tensor):
            return change(tensor)
        key = _storage_key(tensor)
        siblings = views.get(key, [tensor])
        if len(siblings) == 1 and _extent(tensor) == tensor.numel() and not may_overlap(tensor):
            return change(tensor)
        start = min(int(view.storage_offset()) for view in siblings)
        end = max(int(view.storage_offset()) + _extent(view) for view in siblings)
        span = tensor.detach().as_strided((end - start,), (1,), start)
        new_span = changed_spans[key] if key in changed_spans else change(span)
        if new_span is span:
            return tensor
        if key in views:
            changed_spans[key] = new_span
        return new_span.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset() - start)

    return changed


def shares_storage(one: Tensor, other: Tensor) -> bool:
    return all(map(_can_be_viewed, (one, other))) and _storage_key(one) == _storage_key(other)


def _can_be_viewed(tensor: Tensor) -> bool:
    return is_ordinary(tensor) and tensor.numel() > 0 and tensor.device.type != "xla"


def _storage_key(tensor: Tensor) -> tuple[int, torch.dtype]:
    return tensor.untyped_storage().data_ptr(), tensor.dtype
