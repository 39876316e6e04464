"""Finishes the work that a call returns unfinished, in generators, iterators and futures."""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import dataclasses
import inspect
import io
import itertools
import multiprocessing.pool
import types
from collections.abc import AsyncGenerator, Iterator
from time import process_time
from typing import Any

import torch

from ..state import nested, objects
from ..state.walk import walk

ENDLESS_ITEMS = 1000  # how many items are taken of an iterator that does not end
# An iterator counts as endless if it is still going after this many items, or this long.
_MOST_ITEMS, _LONGEST_S = 1_000_000, 5.0
_DEEPEST = 8
_FUTURES = {
    concurrent.futures.Future: "result",
    torch.futures.Future.__mro__[1]: "wait",  # its base is what torch's own functions return
    multiprocessing.pool.AsyncResult: "get",
}
_FINISHED = (torch.Tensor, io.IOBase, *objects.SCALARS, *nested.NOT_DATA)


def _is_stream(value: Any) -> bool:
    """Whether it computes its items as they are read. A collection or a record only holds them."""
    kind = type(value)
    is_held = hasattr(kind, "__len__") or dataclasses.is_dataclass(kind)
    return not is_held and inspect.isgeneratorfunction(getattr(kind, "__iter__", None))


class Finisher:
    """Finishes what one model returns. Files and iterators that outlive a call are left alone."""

    def __init__(self, model: Any, inputs: Any) -> None:
        self._roots, self._outliving = (model, inputs), dict[int, Any]()
        self._is_first_call = True
        self._loop: Any = None
        self.found_work = False
        self.is_endless = False

    def finish(self, returned: Any, keep: bool) -> Any:
        """With `keep`, it returns the value with lists and results in place of what it finished."""
        finished = self._finish(returned, keep, _DEEPEST)
        self._is_first_call = False
        return finished

    def _finish(self, value: Any, keep: bool, depth: int) -> Any:
        if isinstance(value, _FINISHED) or not depth:
            return value
        if (result := self._result_of(value)) is not value:
            self.found_work = True
            return self._finish(result, keep, depth - 1)
        if isinstance(value, Iterator):
            return value if self._outlives(value) else self._drain(value, keep, depth - 1)
        if _is_stream(value) and not self._outlives(value):
            return self._drain(iter(value), keep, depth - 1)
        is_container = isinstance(value, (dict, collections.UserDict, *objects.SEQUENCES))
        inside = (
            {key: item for _, key, item in objects.items(value)}
            if is_container
            else objects.attributes(value)
        )
        done = {key: self._finish(item, keep, depth - 1) for key, item in inside.items()}
        if not keep or all(done[key] is item for key, item in inside.items()):
            return value
        # These have the same paths as the value has.
        return list(done.values()) if isinstance(value, objects.SEQUENCES) else done

    def _result_of(self, value: Any) -> Any:
        """Waits for a future or a coroutine. Returns any other value as it is."""
        for kind, method in _FUTURES.items():
            if isinstance(value, kind):
                return getattr(value, method)()
        if isinstance(value, types.CoroutineType):
            return self._run(value)
        return self._items_of(value) if isinstance(value, AsyncGenerator) else value

    def _run(self, awaitable: Any) -> Any:
        import asyncio  # slow to import

        self._loop = self._loop or asyncio.new_event_loop()
        return self._loop.run_until_complete(awaitable)

    def _items_of(self, generator: AsyncGenerator[Any, Any]) -> Iterator[Any]:
        with contextlib.suppress(StopAsyncIteration):
            while True:
                yield self._run(generator.__anext__())

    def _outlives(self, iterator: Any) -> bool:
        if self._is_first_call:
            held = (slot.get() for slot in walk(*self._roots))
            if any(value is iterator for value in held):
                self._outliving[id(iterator)] = iterator
                self.found_work = True  # the next call may return a new one
        return id(iterator) in self._outliving

    def _drain(self, iterator: Iterator[Any], keep: bool, depth: int) -> list[Any]:
        self.found_work, kept = True, []
        deadline = process_time() + _LONGEST_S if self._is_first_call else None
        items = itertools.islice(iterator, ENDLESS_ITEMS if self.is_endless else _MOST_ITEMS)
        for count, item in enumerate(items, 1):
            item = self._finish(item, keep, depth)
            if keep:
                kept.append(item)
            is_late = deadline and count > ENDLESS_ITEMS and process_time() > deadline
            if is_late or count == _MOST_ITEMS:
                self.is_endless = True
                return kept[:ENDLESS_ITEMS]
        return kept


def finished_call(model: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls a model, and returns its results with lists in place of generators."""
    return Finisher(model, (args, kwargs)).finish(model(*args, **kwargs), keep=True)
