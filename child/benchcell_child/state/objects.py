"""Reads what is directly inside one Python object, without running any of the object's methods."""

from __future__ import annotations

import collections
import contextlib
import datetime
import enum
import numbers
import pathlib
import types
from collections.abc import Mapping
from typing import Any

import torch

SEQUENCES = (tuple, list, collections.deque)
# Values that hold no other value, and that their repr describes completely.
SCALARS = (
    numbers.Number, str, bytes, enum.Enum, range, slice, pathlib.PurePath, datetime.date,
    datetime.timedelta, torch.dtype, torch.device, torch.layout, torch.memory_format,
)  # fmt: skip
_MODULE_ATTRIBUTES = frozenset(vars(torch.nn.Module()))

Entry = tuple[str, Any, Any]  # a step of a path, the key under which a value is stored, the value


def items(container: Any, field_names: bool = False) -> list[Entry]:
    """Returns the items of a mapping or a sequence.

    A named tuple's are numbered unless `field_names` is set, because a fuser may return a plain
    tuple in place of a named one.
    """
    if isinstance(container, Mapping):
        stored = container.data if isinstance(container, collections.UserDict) else container
        pairs = list(dict.items(stored) if isinstance(stored, dict) else stored.items())
        return [
            (f".{key!s}" if isinstance(key, (*SCALARS, tuple)) else f"[{i}]", key, item)
            for i, (key, item) in enumerate(pairs)
        ]
    names = getattr(container, "_fields", None) or getattr(container, "__match_args__", ())
    # A field called `loss` always has its name, because the backward pass looks for it.
    steps = {i: f".{name}" for i, name in enumerate(names) if field_names or name == "loss"}
    base: Any = next(base for base in SEQUENCES if isinstance(container, base))
    return [(steps.get(i, f"[{i}]"), i, item) for i, item in enumerate(base.__iter__(container))]


def attributes(value: Any) -> dict[str, Any]:
    """Returns an object's attributes, those in `__slots__` included."""
    found: dict[str, Any] = {}
    with contextlib.suppress(AttributeError):
        found.update(object.__getattribute__(value, "__dict__"))
    for base in type(value).__mro__:
        if "__slots__" in vars(base):
            for name, slot in vars(base).items():
                if isinstance(slot, types.MemberDescriptorType):
                    with contextlib.suppress(AttributeError):  # a slot that has no value yet
                        found[name] = slot.__get__(value)
    return found


def children(value: Any, field_names: bool = False) -> list[tuple[str, Any]]:
    """Returns a container's items or another object's attributes, each with its step of a path."""
    if isinstance(value, (Mapping, *SEQUENCES)):
        return [(step, item) for step, _, item in items(value, field_names)]
    return [(f".{name}", item) for name, item in attributes(value).items()]


def module_attributes(module: torch.nn.Module) -> dict[str, Any]:
    """Returns the attributes of a module that `nn.Module` itself does not set."""
    return {name: x for name, x in vars(module).items() if name not in _MODULE_ATTRIBUTES}


def has_hidden_state(kind: type) -> bool:
    """Whether instances keep data outside their attributes, as types written in C do."""
    constructors = (vars(base).get("__new__") for base in kind.__mro__)
    native = next(new for new in constructors if isinstance(new, types.BuiltinFunctionType))
    is_plain = native in (object.__new__, types.SimpleNamespace.__new__)
    return not is_plain or hasattr(kind, "__next__") or hasattr(kind, "__await__")
