"""Adds up what a child spends on importing libraries that its template might have imported.

A template imports dynamo or inductor when the first cell needs it. Children that are forked later
get it for free, while earlier ones import it themselves if their model or fuser uses it. Leaving
those imports out makes a cell's figures independent of which other cells ran.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator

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


class Tally:
    """The time and the memory that some imports have taken, in this process and its template."""

    def __init__(self) -> None:
        self.seconds, self.memory_bytes = 0.0, 0
        self._counting = threading.Lock()  # held during the outermost import

    @contextlib.contextmanager
    def counting(self) -> Iterator[None]:
        """Adds the block's time and memory, unless it is inside another such block."""
        if not self._counting.acquire(blocking=False):
            yield
            return
        start, before = system.own_clock(), _memory_in_use()
        try:
            yield
        finally:
            self.memory_bytes += _memory_in_use() - before
            self.seconds += system.own_clock() - start
            self._counting.release()


SHARED = Tally()  # of those packages
# Of those and every other installed one. A new import is no reason to fail a comparison.
INSTALLED = Tally()


def others_bytes() -> int:
    """Returns the memory that importing installed packages other than the shared ones has taken."""
    return INSTALLED.memory_bytes - SHARED.memory_bytes


def _memory_in_use() -> int:
    system.release_free_heap()  # or an import that fills the heap's gaps would seem to be free
    return system.anonymous_memory()
