"""Gives a fork its own copy of the memory that its parent filled while it prepared a cell.

Which physical pages hold the weights affects how well they fit in the CPU's caches, and so the
time of a call. Every fresh child gets other pages. A fork must too, or the replicates would agree
with each other more than fresh children do, and the interval would be too narrow.
"""

from __future__ import annotations

import contextlib
import mmap
import os

import torch

from ..contract import system

# The bits of an entry of /proc/self/pagemap that say: in memory; part of a file; used by no other
# process.
_PRESENT, _FROM_FILE, _EXCLUSIVE = 63, 61, 56
_ENTRY_BYTES = 8
_PAGES_AT_ONCE = 1 << 14


class OwnPages:
    """The pages that belong to this process alone: not the template's, and not a mapped file's."""

    def __init__(self) -> None:
        """Raises OSError if the kernel cannot list or copy them, as before Linux 5.14."""
        self._ranges: list[tuple[int, int]] = []  # the first page of each, and the one after it
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            for start, end in system.writable_ranges():
                last = end // mmap.PAGESIZE
                for first in range(start // mmap.PAGESIZE, last, _PAGES_AT_ONCE):
                    self._add(pagemap.fileno(), first, min(_PAGES_AT_ONCE, last - first))
        system.copy_shared_pages(0, 0)

    def _add(self, pagemap: int, first: int, count: int) -> None:
        data = os.pread(pagemap, count * _ENTRY_BYTES, first * _ENTRY_BYTES)
        entries = torch.frombuffer(bytearray(data), dtype=torch.int64)
        is_own = (entries >> _PRESENT) & (entries >> _EXCLUSIVE) & ~(entries >> _FROM_FILE) & 1
        outside = torch.zeros(1, dtype=torch.int64, device="cpu")
        edges = (is_own.diff(prepend=outside, append=outside).nonzero().flatten() + first).tolist()
        self._ranges += zip(edges[::2], edges[1::2])

    @property
    def size_bytes(self) -> int:
        return sum(end - start for start, end in self._ranges) * mmap.PAGESIZE

    def copy(self) -> None:
        """Copies the pages. Call it in the fork."""
        for start, end in self._ranges:
            # The parent may have unmapped a few of them since they were listed.
            with contextlib.suppress(OSError):
                system.copy_shared_pages(start * mmap.PAGESIZE, (end - start) * mmap.PAGESIZE)
