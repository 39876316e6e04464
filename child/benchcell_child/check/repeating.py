"""Notices a test's call that cannot be repeated, because each one changes the work of the next.

Most changes of state are harmless, such as a filled cache, a log or an output buffer. So a change
is only a suspicion, which is then tried out. The lowest times are compared, because a busy machine
can only make a call slower.
"""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from time import process_time
from typing import Any

from ..cell.benchmarked import USE_SETUP, Benchmarked
from ..failures import BadModel
from ..state import layouts
from ..state.saved_objects import Saved, SavedTensor, save_container
from ..state.walk import Slot, fixed, walk

_NEAREST_SLOTS, _MOST_SAVED_ELEMENTS = 1000, 1 << 22
_CONTAINERS = (list, dict, set, collections.deque, bytearray)
_OTHER_WORK, _LEAST_GAP_S = 2.0, 2e-5  # times that differ by less may be of the same work
_TRIES, _GROWING_S, _FEWEST_GROWING_CALLS = 3, 0.1, 16


class TestsState:
    """What a test's function is given or refers to. Create it before the first call."""

    def __init__(self, test: Benchmarked) -> None:
        slots = [] if test.need_restoring else _slots_of(test)
        self._slots = list({id(slot.get()): slot for slot in reversed(slots)}.values())[::-1]
        self._counters = [slot for slot in slots if type(slot.get()) is int]
        self._saved = [one for slot in self._slots if (one := _SavedInput.of(slot))]
        self._sizes: list[int] = []

    def refuse_used_up_input(self, time_call: Callable[[], float]) -> None:
        """Raises if the first call has emptied, sorted or overwritten what its time depends on."""
        used, self._saved = [one for one in self._saved if one.is_used_up()], []
        self._sizes = self._read_sizes()
        if not used:
            return
        first_s = later_s = math.inf
        for _ in range(_TRIES):
            later_s = min(later_s, time_call())
            for one in used:
                one.saved.restore()
            first_s = min(first_s, time_call())
            if first_s < _OTHER_WORK * later_s + _LEAST_GAP_S:
                return
        raise BadModel(
            f"the first call changes `{used[0].name}`, which makes later calls "
            f"{first_s / later_s:,.1f} times faster; {USE_SETUP}"
        )

    def _read_sizes(self) -> list[int]:
        return [_size(slot.get()) for slot in (*self._slots, *self._counters)]

    def refuse_growth(self, time_calls: Callable[[], float], warmed_s: float) -> None:
        """Raises if something grows with every call, and the calls' time grows with it."""
        before = self._read_sizes()
        if not any(now > then for now, then in zip(before, self._sizes)):
            return
        calls, deadline = 0, process_time() + _GROWING_S
        while process_time() < deadline or (calls < _FEWEST_GROWING_CALLS and warmed_s < 0.1):
            calls += 1
            time_calls()
        late_s = min(time_calls() for _ in range(_TRIES))
        sizes = zip((*self._slots, *self._counters), before, self._read_sizes())
        growing = [slot.name for slot, then, now in sizes if now > then]
        if growing and late_s > _OTHER_WORK * warmed_s:
            raise BadModel(
                f"every call makes `{growing[0]}` larger, and calls have become "
                f"{late_s / warmed_s:,.1f} times slower, so they have no one time; {USE_SETUP}"
            )


def _slots_of(test: Benchmarked) -> list[Slot]:
    named = {f"args[{i}]": value for i, value in enumerate(test.arguments.args)}
    owner = getattr(test.function, "__self__", None)  # the walk does not enter a built-in method
    roots = [fixed("self", owner)] if isinstance(owner, _CONTAINERS) else []
    return (
        roots + walk({**named, **test.arguments.kwargs}, test.function, nearest=_NEAREST_SLOTS)[1:]
    )


def _size(value: Any) -> int:
    if type(value) is int:
        return value
    if issubclass(type(value), (*_CONTAINERS, str, bytes)):
        return len(value)
    tensor = layouts.as_tensor(value)
    return tensor.numel() if tensor is not None and layouts.is_ordinary(tensor) else 0


class _SavedInput:
    """A container or a tensor, as it was before the first call."""

    def __init__(self, name: str, value: Any, saved: Saved) -> None:
        self.name, self._value, self.saved, self._size = name, value, saved, _size(value)
        self._items = set(map(id, value)) if isinstance(value, list) else None

    @classmethod
    def of(cls, slot: Slot) -> _SavedInput | None:
        value = slot.get()
        if not 1 < _size(value) <= _MOST_SAVED_ELEMENTS:
            return None
        tensor = layouts.as_tensor(value)
        saved = save_container(value) if tensor is None else SavedTensor(tensor)
        return cls(slot.name, value, saved) if saved else None

    def is_used_up(self) -> bool:
        """Whether it has shrunk, been reordered or been overwritten. A cache only gains items."""
        if not isinstance(self._value, _CONTAINERS):
            return self.saved.changed(thorough=True)
        is_reordered = self._items == set(map(id, self._value)) and self.saved.changed(True)
        return len(self._value) < self._size or (len(self._value) == self._size and is_reordered)
