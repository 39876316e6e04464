"""Controls glibc's heap: its random layout, its settings, and the memory that a call needs.

Whether glibc gives a call's temporary tensors back to the kernel, and faults them in again in the
next call, depends on which small blocks happen to lie between them. That differs between ordinary
processes, and can change the time tenfold. Children would all inherit their template's layout, so
each draws one of its own.

Freeing a large block raises glibc's thresholds for good, which hides those faults. So nothing here
allocates one before a child has been timed.
"""

from __future__ import annotations

import ctypes
import functools
import gc
import os
import random
import re
from collections.abc import Callable

from ..contract import system

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_MMAP_THRESHOLD = 32 << 20
_SMALLEST_MAPPED = 64 << 10  # while the memory that a call needs is measured
_PROBE_BYTES = 64 << 20  # so large that it is always mapped, and leaves the thresholds alone
_OTHER_ALLOCATORS = ("jemalloc", "tcmalloc", "mimalloc")
_THRESHOLD_SETTINGS = "trim_threshold|mmap_threshold|mmap_max|top_pad"
_MOST_SMALL_BLOCKS, _LARGEST_SMALL_BLOCK = 1000, 1040  # glibc keeps freed blocks up to that size
_HEADER = 8  # bytes that glibc keeps in front of each block


class _Usage(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in ("heap", "gaps", "_a", "_b", "mapped", "_c", "_d", "used", "free", "top")
    )


@functools.cache
def _glibc() -> ctypes.CDLL | None:
    """Returns the C library, or None if malloc is not glibc's."""
    libc, preloaded = ctypes.CDLL(None), os.environ.get("LD_PRELOAD", "")
    if not hasattr(libc, "gnu_get_libc_version") or any(x in preloaded for x in _OTHER_ALLOCATORS):
        return None
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_size_t
    libc.malloc.argtypes = libc.free.argtypes = libc.sbrk.argtypes = [ctypes.c_size_t]
    if hasattr(libc, "mallinfo2"):  # from glibc 2.33
        libc.mallinfo2.restype = _Usage
    return libc


def can_be_steady(allocate: Callable[[int], object]) -> bool:
    """Whether `allocate(size)` uses glibc's malloc, and the user has set none of its thresholds."""
    libc = _glibc()
    given = [name for name in os.environ if name.startswith("MALLOC_")]
    settings = " ".join([*given, os.environ.get("GLIBC_TUNABLES", "")])
    if libc is None or re.search(_THRESHOLD_SETTINGS, settings, re.IGNORECASE):
        return False
    if not hasattr(libc, "mallinfo2"):
        return True
    before, _block, after = libc.mallinfo2(), allocate(_PROBE_BYTES), libc.mallinfo2()
    return bool(after.mapped + after.used - before.mapped - before.used > _PROBE_BYTES // 2)


def make_steady() -> None:
    """Stops glibc from returning freed memory to the kernel, as STEADY_VARIABLES do."""
    if libc := _glibc():
        libc.mallopt(_M_TRIM_THRESHOLD, -1)  # it takes an int, and widens -1 to the largest size
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)


def shuffle(seed: int) -> None:
    """Leaves random small gaps in the heap, and moves its top. Call it before building a model."""
    if libc := _glibc():
        chance = random.Random(seed)
        count = chance.randrange(_MOST_SMALL_BLOCKS)
        blocks = [
            libc.malloc(chance.randrange(_HEADER, _LARGEST_SMALL_BLOCK)) for _ in range(count)
        ]
        for block in chance.sample(blocks, chance.randrange(count + 1)):
            libc.free(block)
        libc.malloc(100_000 + chance.randrange(4096))  # too small to be mapped by itself


def without_gaps(measure: Callable[[], int | None]) -> int | None:
    """Calls `measure` while every large block is mapped by itself, and is unmapped when freed.

    Torch aligns its tensors, and glibc often cannot reuse a freed one for the next of the same
    size. So the heap holds one or several tensors more than a call needs, by the chance of its
    layout. Without that, resident memory is what is really in use. The heap is steady afterwards.
    """
    gc.collect()
    if libc := _glibc():
        libc.mallopt(_M_MMAP_THRESHOLD, _SMALLEST_MAPPED)
        libc.mallopt(_M_TRIM_THRESHOLD, _SMALLEST_MAPPED)
        system.release_free_heap()
        _fill_gaps(libc)
    try:
        return measure()
    finally:
        make_steady()


def _fill_gaps(libc: ctypes.CDLL) -> None:
    """Allocates every large free block of the heap, without touching it, and never frees it."""
    top, size = libc.sbrk(0), _LARGEST_MMAP_THRESHOLD
    while size >= _SMALLEST_MAPPED:
        if not 0 < (block := libc.malloc(size - _HEADER)) < top:  # no gap is this large
            libc.free(block)
            size //= 2
