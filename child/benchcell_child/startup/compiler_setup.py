"""Work that depends on no model, done once so that no cell's `compile_s` pays for it.

A template runs this, so nothing here may touch a device, start a thread or compile a model.
The private names hold for torch 2.0 to 2.14. Where one is missing, the cell does that work.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from ..versions import torch_is_at_least

_DYNAMO_MODULES = (
    "torch._dynamo",
    "torch._dynamo.backends.debugging",
    "torch._functorch.aot_autograd",
    "torch.fx.experimental.symbolic_shapes",
    "sympy.combinatorics",
    "sympy.tensor.tensor",
)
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
header_seconds: list[float] = []


def do(needs: Sequence[str], folder: str) -> None:
    for need in needs:
        {"dynamo": _dynamo, "inductor": _inductor, "inductor-cpu": _inductor_cpu}[need](folder)


def _import(names: Sequence[str]) -> None:
    for name in names:
        with contextlib.suppress(Exception):  # the cell that needs it will report the failure
            importlib.import_module(name)


def _dynamo(folder: str) -> None:
    _import(_DYNAMO_MODULES)


def _inductor(folder: str) -> None:
    # Before 2.1, importing inductor initialises CUDA and starts a thread.
    if torch_is_at_least(2, 1):
        _import(_INDUCTOR_MODULES)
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
            header_seconds.append(time.perf_counter() - start)

    return timed


def _inductor_cpu(folder: str) -> None:
    with contextlib.suppress(Exception):
        from torch._inductor import cpu_vec_isa

        cpu_vec_isa.pick_vec_isa()
