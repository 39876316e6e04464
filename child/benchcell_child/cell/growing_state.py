"""Notices state of the model's own, such as a cache, that every call makes larger."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from ..failures import BadModel
from ..state import nested
from ..state.walk import distinct
from .benchmarked import USE_SETUP, Benchmarked
from .inputs import USE_RESET
from .model import BuiltModel


@dataclass(frozen=True)
class StateSizes:
    """The sizes of a model's buffers and attributes, and of what a function closes over."""

    tensors: dict[str, int] = field(default_factory=dict)  # elements, by the tensor's name
    lists: dict[int, int] = field(default_factory=dict)  # lengths, by the id of a list of tensors

    @classmethod
    def of(cls, built: BuiltModel) -> StateSizes:
        slots = built.slots()
        tensors = distinct(slots, torch.Tensor)
        return cls(
            {name: tensor.numel() for name, tensor in tensors.items() if not is_lazy(tensor)},
            {id(items): len(items) for items in distinct(slots, list).values()},
        )


def refuse_growth(
    built: BuiltModel, before: StateSizes, after: StateSizes, call: Callable[[], object]
) -> None:
    """Raises BadModel if some state grew during timing and still grows. A full window does not.

    `before` and `after` were taken around the timing, and the model has been called since.
    """
    now = StateSizes.of(built)
    for name, size in after.tensors.items():
        if before.tensors.get(name, size) < size < now.tensors.get(name, size):
            raise _growth(name, f"{before.tensors[name]:,} to {size:,} elements")
    for name, value in distinct(built.slots(), list).items():
        length = after.lists.get(id(value), 0)
        grows = before.lists.get(id(value), length) < length < now.lists.get(id(value), length)
        if grows and _reads_old_items(value, call):
            raise _growth(name, f"{before.lists[id(value)]:,} to {length:,} items")


def _reads_old_items(items: list[Any], call: Callable[[], object]) -> bool:
    """Tells a cache from a log, by whether a call fails when an old tensor is taken out of it."""
    middle = len(items) // 2
    item = items[middle]
    if not nested.tensors(item):
        return False
    items[middle] = None
    try:
        call()
    except Exception:
        return True
    finally:
        items[middle] = item
    return False


def _growth(name: str, sizes: str) -> BadModel:
    return BadModel(
        f"every call makes the model's `{name}` larger (from {sizes} while it was timed), so no "
        f"two calls do the same work; {USE_SETUP if Benchmarked.current else USE_RESET}"
    )
