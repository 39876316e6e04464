"""Inductor's private names. They hold for torch 2.0 to 2.14."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import time
from collections.abc import Callable
from typing import Any

from ..versions import torch_is_at_least

_INDUCTOR_MODULES = (
    "torch._inductor.compile_fx",
    "torch._inductor.codegen.cpp",
    "torch._inductor.codegen.wrapper",
    "torch._inductor.scheduler",
    "torch._inductor.codegen.cuda_combined_scheduling",
    "torch._inductor.codegen.halide",
    "torch._inductor.codegen.wrapper_fxir",
    "torch._inductor.fx_passes.mkldnn_fusion",
    "torch.distributed.tensor.experimental",
)

# Inductor has a header for each set of compiler flags, and the first cell to want one builds it.
_header_builds_s: list[float] = []


def set_up(folder: str) -> None:
    # Before 2.1, importing inductor initialises CUDA and starts a thread.
    if torch_is_at_least(2, 1):
        for name in _INDUCTOR_MODULES:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        with contextlib.suppress(Exception):
            from torch._inductor import codecache

            # The precompiled header ignores TORCHINDUCTOR_CACHE_DIR. It holds no model's code.
            codecache._HEADER_DIR = os.path.join(folder, "headers")
            codecache._HEADER_LOCK_DIR = os.path.join(folder, "headers", "locks")
            codecache.torch_key()
            codecache._precompile_header = _timed(codecache._precompile_header)


def _timed(function: Callable[..., Any]) -> Any:
    @functools.wraps(function)
    def timed(*args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        try:
            return function(*args, **kwargs)
        finally:
            _header_builds_s.append(time.perf_counter() - start)

    return timed


def probe_cpu(folder: str) -> None:
    with contextlib.suppress(Exception):
        from torch._inductor import cpu_vec_isa

        cpu_vec_isa.pick_vec_isa()


def header_seconds() -> float:
    """Returns the time that this process has spent on precompiling headers."""
    return sum(_header_builds_s)
