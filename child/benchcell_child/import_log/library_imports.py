"""Adds up what a child spends on importing libraries that its template might have imported.

A template imports dynamo or inductor when the first cell needs it. Children that are forked later
get it for free, while earlier ones import it themselves if their model or fuser uses it. Leaving
those imports out makes a cell's figures independent of which other cells ran.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from ..contract import system

# The packages, besides the standard library, that setting the compilers up can import.
PACKAGES = frozenset(
    [
        "torch",
        "torchgen",
        "functorch",
        "torchao",
        "triton",
        "sympy",
        "mpmath",
        "networkx",
        "jinja2",
        "filelock",
    ]
)


@dataclass(frozen=True)
class Cost:
    """The time and the memory that some imports took."""

    seconds: float = 0.0
    memory_bytes: int = 0


_total = Cost()
_counting = threading.Lock()  # held during the outermost import


def total() -> Cost:
    """Returns the cost so far in this process and its template. Use the difference of two."""
    return _total


@contextlib.contextmanager
def counted() -> Iterator[None]:
    """Adds the block's time and memory to the total, unless it is inside another such block."""
    global _total
    if not _counting.acquire(blocking=False):
        yield
        return
    start, before = system.own_clock(), _memory_in_use()
    try:
        yield
    finally:
        grown = _memory_in_use() - before
        _total = Cost(_total.seconds + system.own_clock() - start, _total.memory_bytes + grown)
        _counting.release()


def _memory_in_use() -> int:
    system.release_free_heap()  # or an import that fills the heap's gaps would seem to be free
    return system.anonymous_memory()
