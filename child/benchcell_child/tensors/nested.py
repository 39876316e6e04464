"""Walks nested inputs and outputs: tuples, lists, mappings, dataclasses and plain objects."""

from __future__ import annotations

import copy
import dataclasses
import types
from collections.abc import Callable, Mapping
from typing import Any

import torch

_DEEPEST = 32
_NOT_DATA = (type, types.ModuleType, types.FunctionType, types.MethodType, torch.nn.Module)


def leaves(value: Any, path: str) -> dict[str, Any]:
    """Every tensor, array, number and string in `value`, by its path."""
    if isinstance(value, torch.Tensor):
        return {path: value}
    found: dict[str, Any] = {}
    _collect(value, path, found, ())
    return found


def _collect(value: Any, path: str, found: dict[str, Any], above: tuple[int, ...]) -> None:
    if isinstance(value, (torch.Tensor, int, float, complex, str, bytes)) or hasattr(
        value, "__array_interface__"
    ):
        found[path] = value
    elif id(value) not in above and len(above) < _DEEPEST:
        for step, item in _items(value):
            _collect(item, path + step, found, (*above, id(value)))


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return [(f".{key}", item) for key, item in value.items()]
    if isinstance(value, (tuple, list)):
        # By position, since a fuser may return a plain tuple for a named one.
        names = getattr(value, "_fields", ())
        loss = names.index("loss") if "loss" in names else None
        return [(".loss" if i == loss else f"[{i}]", item) for i, item in enumerate(value)]
    if isinstance(value, _NOT_DATA):
        return []
    if dataclasses.is_dataclass(value):
        return [(f".{f.name}", getattr(value, f.name, None)) for f in dataclasses.fields(value)]
    return [(f".{name}", item) for name, item in getattr(value, "__dict__", {}).items()]


def tensors(value: Any, path: str = "") -> dict[str, torch.Tensor]:
    return {p: leaf for p, leaf in leaves(value, path).items() if isinstance(leaf, torch.Tensor)}


def map_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """A copy of `value` with each tensor changed. A tensor that appears twice stays one."""
    found = {id(tensor): tensor for tensor in tensors(value).values()}
    changed = {key: change(tensor) for key, tensor in found.items()}
    if all(changed[key] is tensor for key, tensor in found.items()):
        return value
    return _rebuild(value, changed)


def _rebuild(value: Any, changed: dict[int, torch.Tensor]) -> Any:
    if isinstance(value, torch.Tensor):
        return changed[id(value)]
    if not tensors(value):
        return value
    if isinstance(value, (tuple, list)):
        items = [_rebuild(item, changed) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    clone = copy.copy(value)
    if isinstance(value, Mapping):
        for key, item in value.items():
            clone[key] = _rebuild(item, changed)
    else:
        for step, item in _items(value):
            object.__setattr__(clone, step[1:], _rebuild(item, changed))
    return clone
