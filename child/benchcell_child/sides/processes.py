"""Sets up the processes of a rerun, so that chance cannot pass for a change, or for agreement."""

from __future__ import annotations

import ctypes
import random
import sys

import torch

from ..compilers.determinism import fill_empty_tensors

_M_PERTURB = -6
_ALL_BITS_SET = 0x100  # glibc fills a new block with the complement of the lowest byte
_kept: list[object] = []


def fill_new_memory() -> None:
    """Makes uninitialised floats NaN, and uninitialised integers the same in every process."""
    fill_empty_tensors()
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_PERTURB, _ALL_BITS_SET)


def move_addresses() -> None:
    """Takes the free places in the heap, which two forks of one template would both use next."""
    _kept.extend(bytearray(1 << bits) for bits in range(4, 22) for _ in range(3))


def ignore_seeds() -> None:
    """Makes the global generators give other numbers than in any other process."""
    torch.seed()
    random.seed()
    torch.manual_seed = torch.random.manual_seed = lambda seed: torch.default_generator
    random.seed = lambda *_, **__: None
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed()
        numpy.random.seed = lambda *_, **__: None
