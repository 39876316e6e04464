"""Gives a child a new, random heap layout before it is timed.

Torch aligns its tensors, and glibc often cannot reuse an aligned block for the next one of the
same size. So a model cycles through more buffers than it needs, and how many depends on the small
gaps that the heap happens to have. For a chain of pointwise operators over 4 MB tensors, two
processes used 2 and 7 buffers, and one was 40% slower than the other.

Every fork would inherit its parent's gaps, and their agreement would hide that. So each child fills
all the gaps that it has, and makes random ones. The replicates then average over layouts.
"""

from __future__ import annotations

import ctypes
import mmap
import random

from ..contract import system

_HEADER = 8  # bytes that glibc keeps in front of each block
_LARGEST_GAP, _SMALLEST_GAP = 16 << 20, 32
# Each thread keeps up to seven freed blocks of each small size for itself.
_CACHED_SIZES, _BLOCKS_OF_A_SIZE = range(_SMALLEST_GAP, 1056, 16), 12


class _Usage(ctypes.Structure):
    """glibc's `struct mallinfo`."""

    _fields_ = (("unused", ctypes.c_uint * 8), ("free", ctypes.c_uint), ("top", ctypes.c_uint))


def shuffle(seed: int) -> int:
    """Replaces the heap's gaps with random ones. Returns the resident bytes that this adds."""
    system.release_free_heap()  # so that the filled gaps take only address space
    if not system.is_allocator_steady():
        return 0
    libc = ctypes.CDLL(None)
    libc.malloc.restype = libc.sbrk.restype = ctypes.c_size_t
    libc.malloc.argtypes = libc.free.argtypes = libc.sbrk.argtypes = [ctypes.c_size_t]
    libc.mallinfo.restype = _Usage
    before, chance = system.anonymous_memory(), random.Random(seed)
    _fill_gaps(libc)
    blocks = [libc.malloc(s - _HEADER) for s in _CACHED_SIZES for _ in range(_BLOCKS_OF_A_SIZE)]
    offset = chance.randrange(mmap.PAGESIZE)  # of the next tensor, within its page
    libc.malloc(mmap.PAGESIZE + (offset - blocks[-1]) % mmap.PAGESIZE)
    for block in chance.sample(blocks, chance.randrange(len(blocks) // 4, len(blocks))):
        libc.free(block)
    return max(system.anonymous_memory() - before, 0)


def _fill_gaps(libc: ctypes.CDLL) -> None:
    """Allocates every free block below the top of the heap, and never frees it."""
    usage = libc.mallinfo()
    top, left, size = libc.sbrk(0) - usage.top, usage.free - usage.top, _LARGEST_GAP
    while size >= _SMALLEST_GAP and left > 0:
        block = libc.malloc(size - _HEADER)
        if 0 < block < top:
            left -= size
        else:  # no gap is this large
            libc.free(block)
            size //= 2
