"""Copies, digests and files of tensors, in forms that any two children can compare."""

from __future__ import annotations

import ctypes
import zlib
from collections.abc import Iterable
from typing import Any

import torch

CHUNK = 1 << 18  # elements looked at in one go, so that looking costs little memory


def plain(tensor: torch.Tensor) -> torch.Tensor:
    """The same values in a dense, contiguous tensor on the CPU."""
    tensor = tensor.detach()
    if tensor.is_meta:
        return torch.tensor(tensor.shape)
    if tensor.is_nested:
        tensor = torch.cat([part.flatten() for part in tensor.unbind()])
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    return tensor.cpu().resolve_conj().resolve_neg().contiguous()


def snapshot(leaves: dict[str, Any]) -> dict[str, Any]:
    copies = {}
    for path, leaf in leaves.items():
        if isinstance(leaf, torch.Tensor):
            leaf = plain(leaf).clone()
        elif isinstance(leaf, (str, bytes)):
            leaf = repr(leaf)
        else:
            try:
                leaf = torch.tensor(leaf)
            except (TypeError, RuntimeError, ValueError):  # an array of strings, a huge integer
                leaf = repr(leaf)
        copies[path] = leaf
    return copies


def _readable(tensor: torch.Tensor) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter)  # not lazy, and not a wrapper


def digest(tensors: Iterable[torch.Tensor]) -> int:
    total = 0
    for tensor in filter(_readable, tensors):
        if tensor.layout == torch.sparse_coo:
            tensor = tensor.detach().coalesce().values()
        tensor = plain(tensor)
        total = zlib.crc32(repr((tensor.shape, tensor.dtype)).encode(), total)
        if size := tensor.numel() * tensor.element_size():
            total = zlib.crc32((ctypes.c_char * size).from_address(tensor.data_ptr()), total)
    return total


def has_denormals(tensor: torch.Tensor) -> bool:
    """Whether enough values are subnormal to slow a CPU: more than one in a thousand."""
    wide = (torch.float32, torch.float64, torch.bfloat16)
    if not _readable(tensor) or tensor.dtype not in wide or tensor.device.type != "cpu":
        return False
    if tensor.layout != torch.strided or not tensor.numel():
        return False
    values = plain(tensor).flatten()
    sizes = values[:: max(1, len(values) // 4096) | 1].abs()
    return int(((sizes > 0) & (sizes < torch.finfo(tensor.dtype).tiny)).sum()) * 1000 > len(sizes)


def save(outputs: dict[str, Any], path: str) -> None:
    with open(path, "wb") as file:
        torch.save(outputs, file)


def load(path: str) -> dict[str, Any]:
    outputs: dict[str, Any] = torch.load(path, weights_only=False)  # a sibling wrote it
    return outputs
