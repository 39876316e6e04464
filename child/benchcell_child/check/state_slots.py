"""Finds the places in which a step keeps tensors and numbers from one call to the next."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import inspect
import itertools
import os
import sys
import types
from collections.abc import Iterator, MutableMapping
from typing import Any

import torch

from ..building.model import BuiltModel
from ..contract.paths import is_installed
from ..tensors import nested

_MOST_OBJECTS = 10_000
_LIBRARY_FOLDERS = (os.path.dirname(os.__file__), os.path.dirname(torch.__file__))
_STATE = (torch.Tensor, torch.Generator, int, float, type(None))


@dataclasses.dataclass(frozen=True)
class Slot:
    """A variable, an attribute or an item. A step may write to its value, or replace it."""

    name: str
    holder: Any  # a mapping, a list, or a closure's cell
    key: Any = None

    def get(self) -> Any:
        """Returns the value, or None if there is none now."""
        with contextlib.suppress(LookupError, ValueError):
            is_cell = isinstance(self.holder, types.CellType)
            return self.holder.cell_contents if is_cell else self.holder[self.key]
        return None

    def set(self, value: Any) -> None:
        if isinstance(self.holder, types.CellType):
            self.holder.cell_contents = value
        elif self.get() is not value:
            with contextlib.suppress(IndexError):  # a list that has been emptied
                self.holder[self.key] = value


def find_slots(built: BuiltModel) -> list[Slot]:
    """Returns the slots that hold a tensor, a number, a generator or None, in a fixed order.

    A library's objects are left alone, except for modules and those that steer an optimiser.
    """
    in_modules = dataclasses.replace(built, held=()).weights()
    roots = [_fixed(name, weight) for name, weight in in_modules.items()]
    roots += [_fixed("", x) for x in (built.model, *built.modules, *built.optimizers)]
    waiting, slots = collections.deque(roots), list[Slot]()
    seen: dict[int, Any] = {}
    while waiting and len(seen) < _MOST_OBJECTS:
        slot = waiting.popleft()
        value = slot.get()
        if isinstance(value, _STATE):
            slots.append(slot)
        elif id(value) not in seen:
            seen[id(value)] = value
            waiting += itertools.islice(_slots_inside(slot.name, value), _MOST_OBJECTS)
    named = {id(slot.get()) for slot in slots}
    return slots + [_fixed(name, x) for name, x in built.weights().items() if id(x) not in named]


def _fixed(name: str, value: Any) -> Slot:
    """Returns a slot for a value that cannot be replaced, or that is replaced elsewhere."""
    return Slot(name, [value], 0)


def _slots_inside(name: str, value: Any) -> Iterator[Slot]:
    if isinstance(value, functools.partial):
        yield from (_fixed(name, x) for x in (value.func, value.args, value.keywords))
    elif inspect.ismethod(value):
        yield from (_fixed(name, x) for x in (value.__self__, value.__func__))
    elif inspect.isfunction(value):
        yield from _variables(value)
    elif isinstance(value, torch.optim.Optimizer):
        for i, group in enumerate(value.param_groups):
            yield from _entries(f"param_groups[{i}]", group, [k for k in group if k != "params"])
    elif isinstance(value, torch.nn.Module):
        yield from _module_slots(name, value)
    elif isinstance(value, dict):
        for i, key in enumerate(value):
            yield Slot(f"{name}.{key}" if isinstance(key, str) else f"{name}[{i}]", value, key)
    elif isinstance(value, list):
        yield from (Slot(f"{name}[{i}]", value, i) for i in range(len(value)))
    elif isinstance(value, tuple):
        yield from (_fixed(f"{name}[{i}]", item) for i, item in enumerate(value))
    elif _is_part_of_the_step(value):
        yield from _entries(name, vars(value), list(vars(value)))
        yield _fixed(name, inspect.getattr_static(value, "__call__", None))


def _entries(name: str, holder: MutableMapping[Any, Any], keys: list[Any]) -> Iterator[Slot]:
    return (Slot(f"{name}.{key}".lstrip("."), holder, key) for key in keys)


def _variables(function: types.FunctionType) -> Iterator[Slot]:
    """Yields what a function closes over, and the globals that it names."""
    code = function.__code__
    slots = [Slot(*pair) for pair in zip(code.co_freevars, function.__closure__ or ())]
    if is_installed(code.co_filename):  # such as a decorator around the user's function
        yield from (slot for slot in slots if callable(slot.get()))
    else:
        yield from slots
        names = [name for name in code.co_names if name in function.__globals__]
        yield from _entries("", function.__globals__, names)


def _module_slots(name: str, module: torch.nn.Module) -> Iterator[Slot]:
    for path, part in module.named_modules(prefix=name):
        if not isinstance(part, torch.jit.ScriptModule):  # its attributes are not Python's
            attributes = [key for key in nested.module_state(part) if key in vars(part)]
            yield from _entries(path, vars(part), attributes)
            yield from _entries(path, part._buffers, list(part._buffers))


def _is_part_of_the_step(value: Any) -> bool:
    """Whether an object is the user's own, a learning-rate schedule or a gradient scaler."""
    if isinstance(value, nested.NOT_DATA) or not isinstance(getattr(value, "__dict__", 0), dict):
        return False
    file = getattr(sys.modules.get(type(value).__module__), "__file__", None) or ""
    is_library = is_installed(file) or file.startswith(_LIBRARY_FOLDERS)
    steering = (types.SimpleNamespace, torch.optim.lr_scheduler.LRScheduler)
    return not is_library or isinstance(value, steering) or type(value).__name__ == "GradScaler"
