"""Saves the state of one object among a model's inputs, notices a change, and undoes it."""

from __future__ import annotations

import collections
import contextlib
import io
import pickle
import random
import sys
import types
from collections.abc import Callable
from typing import Any, Protocol

import torch

from . import layouts, objects
from .contents import digest


class Saved(Protocol):
    """The saved state of one object."""

    def changed(self, thorough: bool) -> bool:
        """Whether the object differs from its saved state.

        Unless `thorough` is set, this must be quick, and may miss a write that torch did not see.
        """

    def restore(self) -> None: ...


class SavedTensor:
    """A tensor's values, shape and strides."""

    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor = tensor
        self._was_leaf = tensor.is_leaf
        self._original_view = tensor.detach() if layouts.is_ordinary(tensor) else None
        is_plain = self._original_view is not None and tensor.is_cpu and not tensor.is_inference()
        self._memory = layouts.parts(tensor)[0] if is_plain else None
        self.save()

    def save(self) -> None:
        """Takes the tensor's present values as the ones to restore."""
        # The copy stays on the CPU until it is needed, since a device's memory is scarce.
        if self._original_view is None:
            self.copy = self.tensor.detach().clone()
        else:
            self.copy = layouts.parts(self.tensor)[0].to("cpu", copy=True)
        self._digest, self._version = digest([self.tensor]), self._current_version()

    def _current_version(self) -> int:
        return 0 if self.tensor.is_inference() else self.tensor._version

    def _was_reshaped(self) -> bool:
        view, tensor = self._original_view, self.tensor
        return view is not None and (view.shape, view.stride()) != (tensor.shape, tensor.stride())

    def changed(self, thorough: bool) -> bool:
        was_written = self._current_version() != self._version
        if not thorough and not was_written:
            return False
        if not self._digest:  # its values cannot be read
            return was_written
        if self._was_reshaped() or digest([self.tensor]) != self._digest:
            return True
        self._version = self._current_version()
        return False

    def restore(self) -> None:
        tensor = self.tensor
        if self._was_leaf and not tensor.is_leaf:  # an in-place operation put it into a graph
            tensor.detach_()
        if self._memory is not None and tensor.is_set_to(self._memory):
            self._memory.copy_(self.copy)  # more code here would cool the CPU for a short call
            return
        if self._original_view is None:
            if layouts.is_sparse(tensor) and tensor._nnz() != self.copy._nnz():
                with torch.no_grad():
                    tensor.resize_as_sparse_(self.copy)
            layouts.write(tensor, self.copy)
            return
        if self._was_reshaped():
            tensor.data = self._original_view
        self.copy = self.copy.to(tensor.device)
        layouts.write(layouts.parts(tensor)[0], self.copy)


class SavedState:
    """Any state that one function reads, as a new value, and another writes back."""

    def __init__(
        self,
        read: Callable[[], Any],
        write: Callable[[Any], object],
        same: Callable[[Any, Any], bool],
    ) -> None:
        self._read, self._write, self._same = read, write, same
        self._state = read()

    def changed(self, thorough: bool) -> bool:
        return not self._same(self._read(), self._state)

    def restore(self) -> None:
        self._write(self._state)


def _same_item(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, objects.SCALARS) and a == b)


def _same_items(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(map(_same_item, a, b))


def _same_entries(a: dict[Any, Any], b: dict[Any, Any]) -> bool:
    return _same_items(a, b) and _same_items(a.values(), b.values())


def _same_pickle(a: Any, b: Any) -> bool:
    return _pickled(a) == _pickled(b)


def save_container(value: Any) -> SavedState | None:
    """Saves which items a mutable container holds. Returns None for any other object."""

    def refill(add: Callable[[Any], object]) -> Callable[[Any], None]:
        def write(items: Any) -> None:
            value.clear()
            add(items)

        return write

    def set_entries(entries: dict[Any, Any]) -> None:
        for key, item in entries.items():  # some subclasses of dict refuse `update`
            value[key] = item

    if isinstance(value, dict):
        return SavedState(lambda: dict(value), refill(set_entries), _same_entries)
    if isinstance(value, (list, collections.deque)):
        return SavedState(lambda: list(value), refill(value.extend), _same_items)
    if isinstance(value, set):
        return SavedState(value.copy, refill(value.update), set.__eq__)
    if isinstance(value, bytearray):
        return SavedState(value.copy, refill(value.extend), bytearray.__eq__)
    return None


def save_attributes(value: Any) -> SavedState:
    def write(saved: dict[str, Any]) -> None:
        for name in objects.attributes(value).keys() - saved.keys():
            object.__delattr__(value, name)
        for name, item in saved.items():
            if name in getattr(value, "__dict__", ()):
                vars(value)[name] = item
            else:
                object.__setattr__(value, name, item)

    return SavedState(lambda: objects.attributes(value), write, _same_entries)


def save_generator(value: Any) -> SavedState | None:
    """Saves the state of a random number generator. Returns None for any other object."""
    if isinstance(value, torch.Generator):
        return SavedState(value.get_state, value.set_state, torch.equal)
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return SavedState(value.getstate, value.setstate, tuple.__eq__)
    numpy_random = sys.modules.get("numpy.random")
    if numpy_random and isinstance(value, numpy_random.RandomState):
        return SavedState(value.get_state, value.set_state, _same_pickle)
    if numpy_random and isinstance(value, numpy_random.Generator):
        bits = value.bit_generator
        return SavedState(lambda: bits.state, lambda old: setattr(bits, "state", old), _same_pickle)
    return None


class WatchedObject:
    """An object that cannot be restored, such as an iterator. It can only be watched."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._fingerprint = self._take_fingerprint()
        self._changes = 0

    def keeps_changing(self) -> bool:
        """Whether it has changed twice. A single change is usually lazy initialisation."""
        fingerprint = self._take_fingerprint()
        if fingerprint != self._fingerprint:
            self._changes += 1
        self._fingerprint = fingerprint
        return self._changes > 1

    def _take_fingerprint(self) -> object:
        if (pickled := _pickled(self.value)) is not None:
            return hash(pickled)
        variables = objects.attributes(self.value)
        if isinstance(self.value, types.GeneratorType) and (frame := self.value.gi_frame):
            variables = {"position": frame.f_lasti, **frame.f_locals}
        return [x if isinstance(x, objects.SCALARS) else id(x) for x in variables.values()]


def _pickled(value: Any) -> bytes | None:
    with contextlib.suppress(Exception), io.BytesIO() as file:
        pickler = pickle.Pickler(file)
        pickler.fast = True  # without a memo, equal states give equal bytes
        pickler.dump(value)
        return file.getvalue()
    return None
