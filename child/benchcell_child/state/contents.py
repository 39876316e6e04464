"""Looks at the values in tensors of any layout, on any device."""

from __future__ import annotations

import ctypes
import zlib
from collections.abc import Iterable

import torch

from . import layouts


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """Returns the same values in a dense, contiguous tensor on the CPU. It may not be a copy."""
    if tensor.is_meta:  # it has no values, so its shape is all that can be compared
        return torch.tensor(tensor.shape)
    if tensor.is_nested:
        with torch.no_grad():
            tensor = torch.cat([part.flatten() for part in tensor.unbind()])
    tensor = tensor.detach()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if layouts.is_sparse(tensor):
        tensor = tensor.to_sparse_coo()  # every other layout lacks to_dense for some dtype
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    tensor = tensor.cpu().resolve_conj().resolve_neg().contiguous()
    return tensor.as_subclass(torch.Tensor) if layouts.is_ordinary(tensor) else tensor


def sample(tensor: torch.Tensor, count: int) -> torch.Tensor:
    """Returns about `count` evenly spaced elements, or all of them if there are few."""
    step = tensor.numel() // count
    if step % 2 == 0:  # rows often have an even length, and an even step would skip whole columns
        step += 1
    return tensor.flatten()[::step]


def digest(tensors: Iterable[torch.Tensor]) -> int:
    """Returns a checksum of the tensors' shapes, dtypes and bytes."""
    total = 0
    for tensor in tensors:
        is_packed = tensor.is_quantized or tensor.is_mkldnn
        for part in map(dense, [tensor] if is_packed else layouts.parts(tensor)):
            total = zlib.crc32(repr((part.shape, part.dtype)).encode(), total)
            if size := part.numel() * part.element_size():
                total = zlib.crc32((ctypes.c_char * size).from_address(part.data_ptr()), total)
    return total


def has_denormals(tensor: torch.Tensor) -> bool:
    """Whether enough values are subnormal to slow a CPU: more than one in a thousand."""
    wide = (torch.float32, torch.float64, torch.bfloat16)
    if not layouts.is_ordinary(tensor) or tensor.dtype not in wide or not tensor.is_cpu:
        return False
    magnitudes = sample(dense(layouts.parts(tensor)[0]), 4096).abs()
    is_subnormal = (magnitudes > 0) & (magnitudes < torch.finfo(tensor.dtype).tiny)
    return int(is_subnormal.sum()) * 1000 > len(magnitudes)
