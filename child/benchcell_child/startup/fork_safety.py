"""Keeps libraries from starting CUDA in a template, since CUDA does not survive a fork."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

_ASK_NVML = "PYTORCH_NVML_BASED_CUDA_CHECK"


@contextlib.contextmanager
def without_starting_cuda() -> Iterator[None]:
    """Makes `torch.cuda.is_available()` ask NVML instead of CUDA, unless the user has chosen.

    A child must not inherit this. NVML also counts a GPU whose driver is too old for torch, and
    dynamo would then fail on it, even in a cell that runs on the CPU.
    """
    if _ASK_NVML in os.environ:
        yield
        return
    os.environ[_ASK_NVML] = "1"
    try:
        yield
    finally:
        os.environ.pop(_ASK_NVML, None)
