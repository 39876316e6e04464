"""Finds everything that a model holds: its modules, weights, optimisers, caches and counters.

A model may be any callable, so the walk follows containers, attributes, closures, default
arguments, and the globals and methods that the user's code names. It runs none of that code.
"""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import logging
import os
import queue
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import torch

from ..contract.paths import is_installed
from ..failures import BadModel
from . import objects

_MOST_OBJECTS = 2_000_000
_MOST_COUNTERS = 1000  # the numbers in a larger container are data, such as a vocabulary
_LIBRARY_FOLDERS = (os.path.dirname(os.__file__), os.path.dirname(torch.__file__))
# What waits in a queue is passing through, and is no part of a model.
_ENDS = (torch.Tensor, torch.Generator, logging.Logger, queue.Queue, type(None), *objects.SCALARS)
_PLAIN_DATA = frozenset([str, bytes, int, float, bool, type(None)])
_CALLED_METHODS = ("__call__", "forward")


class Slot(NamedTuple):
    """A variable, an attribute or an item. A call may write to its value, or replace it."""

    name: str
    holder: Any  # a mapping, a list, or a closure's cell
    key: Any = None
    in_module: bool = False  # whether a module holds it, directly or inside other objects
    in_library: bool = False  # whether it is part of a library's object, such as a tokenizer

    def get(self) -> Any:
        """Returns the value, or None if there is none now."""
        with contextlib.suppress(LookupError, ValueError):
            if isinstance(self.holder, types.CellType):
                return self.holder.cell_contents
            if isinstance(self.holder, dict):  # a subclass may compute its items
                return dict.get(self.holder, self.key)
            return self.holder[self.key]
        return None

    def set(self, value: Any) -> None:
        if isinstance(self.holder, types.CellType):
            self.holder.cell_contents = value
        elif self.get() is not value:
            with contextlib.suppress(IndexError):  # a list that has been emptied
                self.holder[self.key] = value


def fixed(name: str, value: Any) -> Slot:
    """Returns a slot for a value that cannot be replaced, or that is replaced elsewhere."""
    return Slot(name, [value], 0)


class _Attributes:
    """Lets a slot read and write an attribute that is not in the object's `__dict__`."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return objects.attributes(self._owner)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        object.__setattr__(self._owner, name, value)


def walk(*roots: Any, nearest: int | None = None) -> list[Slot]:
    """Returns every slot that can be reached from the roots, in the same order in any process.

    With `nearest`, it stops after that many, and takes at most a tenth of them from one object.
    """
    waiting = collections.deque(fixed("", root) for root in roots)
    slots: list[Slot] = []
    seen: dict[int, Any] = {}
    while waiting and len(slots) != nearest:
        slots.append(slot := waiting.popleft())
        value = slot.get()
        if issubclass(type(value), _ENDS) or id(value) in seen:
            continue
        seen[id(value)] = value
        if len(seen) > _MOST_OBJECTS:
            raise BadModel(
                f"the model refers to more than {_MOST_OBJECTS:,} Python objects, such as "
                f"`{slot.name}`, so its weights cannot be found; keep data sets out of what it "
                "closes over, and pass a batch as its inputs"
            )
        waiting += itertools.islice(_inside(slot, value), nearest and nearest // 10)
    return slots


def distinct(slots: Iterable[Slot], kind: Any) -> dict[str, Any]:
    """Returns each value of a type once, under the name of the first slot that holds it."""
    found: dict[str, Any] = {}
    ids, uses = set[int](), collections.Counter[str]()
    for slot in slots:
        if issubclass(type(value := slot.get()), kind) and id(value) not in ids:
            ids.add(id(value))
            uses[slot.name] += 1
            found[slot.name + (f" ({uses[slot.name]})" if uses[slot.name] > 1 else "")] = value
    return found


def _inside(slot: Slot, value: Any) -> Iterator[Slot]:
    kind, name = type(value), slot.name
    if issubclass(kind, functools.partial):
        yield from (fixed(name, x) for x in (value.func, value.args, value.keywords))
    elif kind is types.MethodType:
        yield from (fixed(name, x) for x in (value.__self__, value.__func__))
        yield from _class_members(name, type(value.__self__), _names_in(value.__func__))
    elif kind is types.FunctionType:
        yield from _variables(value)
    elif issubclass(kind, torch.optim.Optimizer):
        for i, group in enumerate(value.param_groups):
            yield from _entries(f"param_groups[{i}]", group, group)
    elif issubclass(kind, torch.nn.Module):
        yield from (inner._replace(in_module=True) for inner in _module_slots(name, value))
        yield from _class_members(name, kind, _CALLED_METHODS)
    elif not issubclass(kind, (type, types.ModuleType)):  # `_variables` looks in those by name
        for inner in _item_slots(name, value):
            yield inner._replace(in_module=slot.in_module, in_library=slot.in_library)
        for inner in _attribute_slots(name, value):
            yield inner._replace(in_module=slot.in_module, in_library=_is_librarys_state(kind))
        yield from _class_members(name, kind, _CALLED_METHODS)


def _entries(name: str, holder: Any, keys: Iterable[Any]) -> Iterator[Slot]:
    return (Slot(f"{name}.{key}".lstrip("."), holder, key) for key in list(keys))


def _item_slots(name: str, value: Any) -> Iterator[Slot]:
    if issubclass(type(value), (set, frozenset)):
        value = tuple(item for item in value if type(item) not in _PLAIN_DATA)
    if not issubclass(type(value), (dict, *objects.SEQUENCES)):
        return
    contents = dict.values(value) if isinstance(value, dict) else value
    is_data = len(contents) > _MOST_COUNTERS
    if is_data and _PLAIN_DATA.issuperset(map(type, contents)):
        return
    for step, key, item in objects.items(value, field_names=True):
        if not is_data or type(item) not in _PLAIN_DATA:
            path = (name + step).lstrip(".")
            yield fixed(path, item) if isinstance(value, tuple) else Slot(path, value, key)


def _attribute_slots(name: str, value: Any) -> Iterator[Slot]:
    if attributes := objects.attributes(value):
        in_dict = getattr(value, "__dict__", {})
        yield from _entries(name, in_dict, in_dict)
        yield from _entries(name, _Attributes(value), (x for x in attributes if x not in in_dict))


def _module_slots(name: str, module: torch.nn.Module) -> Iterator[Slot]:
    if isinstance(module, torch.jit.ScriptModule):  # its attributes are not Python's
        for path, x in (*module.named_parameters(name), *module.named_buffers(name)):
            yield fixed(path, x)
        return
    for registry in (module._parameters, module._buffers, module._modules):
        yield from _entries(name, registry, registry.keys())
    yield from _entries(name, vars(module), objects.module_attributes(module))


def _variables(function: types.FunctionType) -> Iterator[Slot]:
    """Yields a function's closure and default arguments, and the globals that its code names."""
    code = function.__code__
    own = [Slot(*pair) for pair in zip(code.co_freevars, function.__closure__ or ())]
    parameters = reversed(code.co_varnames[: code.co_argcount])
    own += map(fixed, parameters, reversed(function.__defaults__ or ()))
    own += _entries("", function.__kwdefaults__, function.__kwdefaults__ or ())
    names = _names_in(function)
    named = list(
        _entries("", function.__globals__, (x for x in names if x in function.__globals__))
    )
    if _is_library_file(code.co_filename):  # such as a decorator around the user's function
        yield from (slot._replace(in_library=not callable(slot.get())) for slot in own)
        yield from (slot for slot in named if issubclass(type(slot.get()), torch.nn.Module))
        return
    slots, searched = own + named, set[int]()
    for slot in slots:  # it grows, as `package.module.net` is followed step by step
        yield slot
        if id(space := slot.get()) in searched:
            continue
        searched.add(id(space))
        if issubclass(type(space), type):
            yield from _class_members(slot.name, space, names)
        elif type(space) is types.ModuleType and not _is_library_module(space):
            slots += _entries(slot.name, vars(space), (x for x in names if x in vars(space)))
        elif not issubclass(type(space), _ENDS):
            yield from _class_members(slot.name, type(space), names)


def _class_members(name: str, kind: type, wanted: Iterable[str]) -> Iterator[Slot]:
    """Yields these members of the user's class, and those that their code names in turn."""
    spaces: list[Mapping[str, Any]] = [vars(x) for x in kind.__mro__ if not _is_library_class(x)]
    names = list(wanted) if spaces else []
    for key in names:  # it grows
        for member in (space[key] for space in spaces if key in space):
            if isinstance(member, (staticmethod, classmethod)):
                member = member.__func__
            member = member.fget if isinstance(member, property) else member
            names += [other for other in _names_in(member) if other not in names]
            yield fixed(f"{name}.{key}".lstrip("."), member)


def _names_in(function: Any) -> list[str]:
    """Returns the globals and attributes that a function names, in its nested code too."""
    codes = []
    while type(function) is types.FunctionType and function.__code__ not in codes:
        codes.append(function.__code__)
        function = vars(function).get("__wrapped__")
    for code in codes:  # it grows
        codes += [inner for inner in code.co_consts if isinstance(inner, types.CodeType)]
    return list(dict.fromkeys(name for code in codes for name in code.co_names))


def _is_library_file(path: str) -> bool:
    return is_installed(path) or path.startswith((*_LIBRARY_FOLDERS, "<frozen"))


def _is_library_module(module: types.ModuleType) -> bool:
    return _is_library_file(vars(module).get("__file__") or "") or (
        module.__name__ in sys.builtin_module_names
    )


@functools.cache
def _is_library_class(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    return isinstance(module, types.ModuleType) and _is_library_module(module)


def _is_librarys_state(kind: type) -> bool:
    """Whether a class is a library's, unless it only holds values or steers an optimiser."""
    steering = (types.SimpleNamespace, torch.optim.lr_scheduler.LRScheduler)
    return (
        _is_library_class(kind) and not issubclass(kind, steering) and kind.__name__ != "GradScaler"
    )
