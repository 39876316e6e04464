"""Walks nested inputs and outputs: tuples, lists, mappings, dataclasses and plain objects.

Each value inside has a path, such as `output[0].logits`. Containers are read from their own
storage, without running their methods, so that reading an output cannot do a model's work.
"""

from __future__ import annotations

import collections
import copy
import functools
import logging
import types
from collections.abc import Callable, Mapping
from typing import Any

import torch

from .objects import SCALARS, SEQUENCES, attributes, children, has_hidden_state

_DEEPEST = 32
_LEAVES = (torch.Tensor, *SCALARS, set, frozenset, bytearray)
_FUNCTIONS = (types.FunctionType, types.MethodType, types.BuiltinFunctionType, functools.partial)
NOT_DATA = (
    type(None), type, types.ModuleType, torch.nn.Module, torch.optim.Optimizer, logging.Logger,
    *_FUNCTIONS,
)  # fmt: skip


class Opaque:
    """Stands for an object whose contents cannot be read, such as a function."""

    def __init__(self, type_name: str) -> None:
        self.type_name = type_name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and other.type_name == self.type_name


def leaves(value: Any, path: str, field_names: bool = False) -> dict[str, Any]:
    """Returns every tensor, array, number, string and opaque object in `value`, by its path.

    Named tuples are indexed by position unless `field_names` is set, because a fuser may return
    a plain tuple in place of a named one.
    """
    if isinstance(value, torch.Tensor):
        return {path: value}
    walk = _Walk(field_names)
    walk.visit(value, path, ())
    return walk.leaves


def tensors(value: Any, path: str = "") -> dict[str, torch.Tensor]:
    """Returns every tensor in `value`, by its path."""
    return {p: leaf for p, leaf in leaves(value, path).items() if isinstance(leaf, torch.Tensor)}


def custom_types(value: Any) -> set[str]:
    """Names the types in `value` that run their own code when their values are read."""
    walk = _Walk(field_names=False)
    walk.visit(value, "", ())
    custom = [type(leaf) for leaf in walk.leaves.values() if _runs_code_when_read(leaf)]
    return {kind.__qualname__ for kind in (*custom, *walk.custom_mappings)}


def _runs_code_when_read(leaf: Any) -> bool:
    if isinstance(leaf, torch.Tensor):
        return type(leaf) not in (torch.Tensor, torch.nn.Parameter)
    return not isinstance(leaf, (*_LEAVES, Opaque)) and type(leaf).__module__ != "numpy"


class _Walk:
    """Collects the leaves of one nested value, in depth-first order."""

    def __init__(self, field_names: bool) -> None:
        self._field_names = field_names
        self.leaves: dict[str, Any] = {}
        self.custom_mappings: set[type] = set()

    def visit(self, value: Any, path: str, above: tuple[int, ...], attribute: bool = False) -> None:
        """Adds the leaves in `value`. `above` has the ids of its containers, to detect cycles."""
        # A function in place of a result may hold work that has not been done.
        is_deferred = isinstance(value, _FUNCTIONS) and not attribute
        if isinstance(value, _LEAVES) or hasattr(type(value), "__array_interface__"):
            self.leaves[path] = value
        elif is_deferred or len(above) >= _DEEPEST:
            self.leaves[path] = Opaque(type(value).__qualname__)
        elif not isinstance(value, NOT_DATA) and id(value) not in above:
            self._visit_inside(value, path, (*above, id(value)))

    def _visit_inside(self, value: Any, path: str, above: tuple[int, ...]) -> None:
        is_container = isinstance(value, (*SEQUENCES, Mapping))
        if isinstance(value, Mapping) and not isinstance(value, (dict, collections.UserDict)):
            self.custom_mappings.add(type(value))
        count_before = len(self.leaves)
        for step, item in children(value, self._field_names):
            self.visit(item, path + step, above, attribute=not is_container)
        if is_container:
            return
        inside = list(self.leaves)[count_before:]
        is_array = hasattr(type(value), "__array__") or "__array_interface__" in attributes(value)
        if is_array and not any(isinstance(self.leaves[one], torch.Tensor) for one in inside):
            for inner_path in inside:
                del self.leaves[inner_path]
            self.leaves[path] = value
        elif has_hidden_state(type(value)):
            self.leaves[path] = Opaque(type(value).__qualname__)


def map_tensors(value: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    """Returns a copy of `value` with each tensor changed. A tensor that appears twice stays one."""
    originals = {id(tensor): tensor for tensor in tensors(value).values()}
    changed = {key: change(tensor) for key, tensor in originals.items()}
    if all(changed[key] is tensor for key, tensor in originals.items()):
        return value
    return _rebuild(value, changed)


def _rebuild(value: Any, copies: dict[int, Any]) -> Any:
    """Copies the containers in `value` that hold a tensor, and replaces the tensors.

    `copies` has the replacement of each tensor, and of each object copied so far, by id.
    """
    if id(value) in copies:
        return copies[id(value)]
    if not tensors(value):
        return value
    if isinstance(value, tuple):
        items = [_rebuild(item, copies) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)
    clone = copies[id(value)] = copy.copy(value)
    if isinstance(value, (Mapping, *SEQUENCES)):
        entries = value.items() if isinstance(value, Mapping) else enumerate(value)
        for key, item in entries:
            clone[key] = _rebuild(item, copies)
    else:
        for name, item in attributes(value).items():
            object.__setattr__(clone, name, _rebuild(item, copies))
    return clone
