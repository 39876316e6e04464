"""Limits the memory of each child, and of all the children that are alive together."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from benchcell_child.contract.outcomes import Phase, Status

from ..processes.faults import Fault
from ..units import size_text

_USABLE_SHARE = 0.85  # of the memory that was free


class OverOwnLimit(Fault):
    """A child passed its cell's `memory_limit`, so running it alone would not help."""


class MemoryBudget:
    """The memory that the children of one replicate may use together."""

    def __init__(self, free_bytes: int) -> None:
        self.free_bytes = free_bytes
        self.limit = int(free_bytes * _USABLE_SHARE)
        self._used: dict[int, int] = {}  # by pid

    @contextlib.contextmanager
    def reduced_to(self, share: float) -> Iterator[None]:
        whole, self.limit = self.limit, int(self.limit * share)
        try:
            yield
        finally:
            self.limit = whole

    def charge(self, pid: int, used: int, own_limit: int | None, phase: Phase) -> None:
        """Notes how much a child uses now. Raises Fault if that passes either limit."""
        self._used[pid] = used
        if own_limit is not None and used > own_limit:
            reason = f"the child and its descendants passed memory_limit ({size_text(own_limit)})"
            raise OverOwnLimit(Status.OOM, reason, phase)
        if sum(self._used.values()) > self.limit:
            raise self.exhausted(phase)

    def exhausted(self, phase: Phase) -> Fault:
        reason = f"it needs more memory than the {size_text(self.free_bytes)} that was free"
        return Fault(Status.OOM, reason, phase)

    def release(self, pid: int) -> None:
        self._used.pop(pid, None)
