"""Notices a test's call that cannot be repeated, because each one changes the work of the next.

Most changes of state are harmless, such as a filled cache, a log or an output buffer. So a change
is only a suspicion, which is tried out by putting the earlier state back. The lowest times are
compared, because a busy machine can only make a call slower.
"""

from __future__ import annotations

import collections
import contextlib
import gc
import io
import itertools
import math
import operator
import os
import types
from collections.abc import Callable, Iterable, Sequence
from time import process_time
from typing import Any, Literal

from ..cell.benchmarked import USE_SETUP, Benchmarked
from ..failures import BadModel
from ..state import layouts
from ..state.saved_objects import Saved, SavedState, SavedTensor, save_container
from ..state.walk import Slot, fixed, walk

_NEAREST_SLOTS, _MOST_SAVED, _MOST_KEPT = 1000, 1 << 22, 1 << 18  # the last two count elements
_CONTAINERS = (list, dict, set, collections.deque, bytearray)
_OTHER_WORK, _LEAST_GAP_S = 2.0, 2e-5  # times that differ by less may be of the same work
_TRIES = 3
_GROWING_S, _GROWING_CALLS, _LONGEST_GROWING_S = 0.1, 16, 2.0


class _Held:
    """What a slot holds now, and a way to bring that back."""

    def __init__(self, slot: Slot, with_elements: bool = False) -> None:
        self.slot, self.value, self.size = slot, slot.get(), _size(slot.get())
        tensor = layouts.as_tensor(self.value) if with_elements else None
        self._saved: Saved | None = (
            save_container(self.value) if tensor is None else SavedTensor(tensor)
        )
        if _is_open_for_reading(self.value):
            self._saved = SavedState(self.value.tell, self.value.seek, operator.eq)
        self._items = set(map(id, self.value)) if type(self.value) is list and with_elements else ()

    def restore(self) -> None:
        self.slot.set(self.value)
        if self._saved:
            self._saved.restore()

    def has_grown(self) -> bool:
        return _size(self.slot.get()) > self.size

    def is_used_up(self) -> bool:
        """Whether it has shrunk, been reordered or been overwritten. A cache only gains items."""
        if self._saved is None or not self._saved.changed(thorough=True):
            return False
        if not isinstance(self.value, _CONTAINERS) or len(self.value) < self.size:
            return True
        return len(self.value) == self.size and self._items == set(map(id, self.value))


class CallsState:
    """What a test's function is given or refers to. Create it before the first call."""

    def __init__(self, test: Benchmarked, time_call: Callable[[], float]) -> None:
        self._time_call = time_call
        self._slots = [] if test.need_restoring else _slots_of(test)
        inputs = (slot for slot in self._slots if type(slot.get()) is not int)
        self._held = _readable(
            inputs, lambda slot: _may_be_used_up(slot.get()) and _Held(slot, True)
        )

        self._iterators = _readable(self._slots, lambda s: _has_items(s.get()) is True and _Held(s))

    def _refuse_exhausted_iterator(self) -> None:
        for held in self._iterators:
            if held.slot.get() is held.value and not _has_items(held.value):
                raise BadModel(
                    f"the calls use up the iterator `{held.slot.name}`, so later ones have nothing "
                    f"to do; {USE_SETUP}"
                )

    def refuse_used_up_input(self) -> None:
        """Raises if the first call has emptied, sorted or overwritten what its time depends on."""
        self._refuse_exhausted_iterator()
        if used := _readable(self._held, lambda held: held.is_used_up() and held):
            first_s = later_s = math.inf
            for _ in range(_TRIES):
                later_s = min(later_s, self._time_call())
                first_s = min(first_s, self._time_with(used))
                if not _is_other_work(first_s, later_s):
                    break
            else:
                raise BadModel(
                    f"the first call changes `{used[0].slot.name}`, which makes later calls "
                    f"{first_s / later_s:,.1f} times faster; {USE_SETUP}"
                )
        self._held = _readable(self._slots, lambda slot: _is_small(slot.get()) and _Held(slot))

    def refuse_growth(self, call_s: float) -> None:
        """Raises if something has grown since the first call, and the calls' time depends on it."""
        self._refuse_exhausted_iterator()
        if not (grown := _readable(self._held, lambda held: held.has_grown() and held)):
            return
        longest_s = min(max(_GROWING_S, _GROWING_CALLS * call_s), _LONGEST_GROWING_S)
        deadline, spent_s, user_s = process_time() + longest_s, 0.0, os.times().user
        while process_time() < deadline and spent_s < longest_s:
            spent_s += self._time_call()
        if os.times().user - user_s < spent_s / 3:
            return  # it mostly waits or writes files, whose time varies too much to show a cause
        early_s = late_s = math.inf
        for _ in range(_TRIES):
            late_s = min(late_s, self._time_call(), self._time_call())
            latest = [_Held(held.slot) for held in grown]
            with contextlib.suppress(Exception):  # a counter may name a file that exists by now
                early_s = min(early_s, self._time_with(grown), self._time_call())
            for held in latest:
                held.restore()
            if not _is_other_work(late_s, early_s):
                return
        raise BadModel(
            f"every call makes `{grown[0].slot.name}` larger, and calls have become "
            f"{late_s / early_s:,.1f} times slower, so they have no one time; {USE_SETUP}"
        )

    def _time_with(self, earlier: Sequence[_Held]) -> float:
        for held in earlier:
            held.restore()
        return self._time_call()


def _readable(items: Iterable[Any], pick: Callable[[Any], _Held | Literal[False]]) -> list[_Held]:
    """Returns what is picked. A test may hold what cannot be read, such as a tensor of a vmap."""
    picked: list[_Held] = []
    for item in items:
        with contextlib.suppress(Exception):
            if held := pick(item):
                picked.append(held)
    return picked


def _has_items(value: Any) -> bool | None:
    """Whether an iterator may give more items. It is None for what cannot show that."""
    if isinstance(value, types.GeneratorType):
        return value.gi_frame is not None
    if type(value) in (map, filter, zip, enumerate):
        inner = (x if type(x) is tuple else (x,) for x in gc.get_referents(value))
        known = [has for one in itertools.chain(*inner) if (has := _has_items(one)) is not None]
        return all(known) if known else None
    is_countable = hasattr(type(value), "__next__") and hasattr(type(value), "__length_hint__")
    return operator.length_hint(value) > 0 if is_countable else None


def _is_open_for_reading(value: Any) -> bool:
    return isinstance(value, io.IOBase) and value.readable() and value.seekable()


def _may_be_used_up(value: Any) -> bool:
    return 1 < _size(value) <= _MOST_SAVED or _is_open_for_reading(value)


def _is_small(value: Any) -> bool:
    return type(value) is int or _size(value) <= _MOST_KEPT


def _is_other_work(longer_s: float, shorter_s: float) -> bool:
    return longer_s > _OTHER_WORK * shorter_s + _LEAST_GAP_S


def _slots_of(test: Benchmarked) -> list[Slot]:
    """Returns one slot for each object, and every slot that holds a whole number."""
    arguments = {f"args[{i}]": value for i, value in enumerate(test.arguments.args)}
    arguments.update(test.arguments.kwargs)
    owner = getattr(test.function, "__self__", None)  # the walk does not enter a built-in method
    slots = [fixed("self", owner)] if isinstance(owner, _CONTAINERS) else []
    slots += walk(arguments, test.function, nearest=_NEAREST_SLOTS)[1:]
    first: dict[int, Slot] = {}
    for slot in slots:
        first.setdefault(id(slot if type(slot.get()) is int else slot.get()), slot)
    return list(first.values())


def _size(value: Any) -> int:
    if type(value) is int:
        return value
    if issubclass(type(value), (*_CONTAINERS, str, bytes)):
        return len(value)
    tensor = layouts.as_tensor(value)
    return tensor.numel() if tensor is not None and layouts.is_ordinary(tensor) else 0
