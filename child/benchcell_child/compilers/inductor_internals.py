"""The private names of inductor and AOTInductor.

They hold for torch 2.0 to 2.14, unless a function names a later first version. Importing this
file does not import torch.
"""

from __future__ import annotations

import contextlib
import functools
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..contract.catalogue import INDUCTOR_CACHE_VARIABLE
from ..versions import torch_is_at_least
from . import dynamo_internals
from .names import assign, import_available, lookup, lookup_if_imported

COMPILER = "torch._inductor.compile_fx"
# What inductor imports, slowly, when it compiles for the first time.
_MODULES = (
    COMPILER,
    "torch._inductor.codegen.cpp",
    "torch._inductor.codegen.wrapper",
    "torch._inductor.scheduler",
    "torch._inductor.codegen.cuda_combined_scheduling",
    "torch._inductor.codegen.halide",
    "torch._inductor.codegen.wrapper_fxir",
    "torch._inductor.fx_passes.mkldnn_fusion",
    "torch.distributed.tensor.experimental",
)
_PRECOMPILE_HEADER = "torch._inductor.codecache:_precompile_header"
# From Triton 3.4, and before it.
_TRITON_KEY = ("triton.runtime.cache:triton_key", "triton.compiler.compiler:triton_key")
_TRITON_FAILURES = ("TritonMissing", "GPUTooOldForTriton")
_SOURCE_SUFFIXES = (".py", ".cpp", ".cu")
_PROFILER_EVENT_PREFIX = "## Call CompiledFxGraph"

# How long each precompiled header took to build in this process. Inductor has one header for each
# set of C++ compiler flags, and the first cell that needs a header builds it.
_header_builds_s: list[float] = []


def set_up(folder: str) -> None:
    """Does inductor's one-off work, and keeps its precompiled headers under `folder`.

    A torch that lacks one of these names does not have that work to do, or does it in the cell.
    """
    if not torch_is_at_least(2, 1):
        return  # importing inductor would initialise CUDA and start a thread
    import_available(_MODULES)
    with contextlib.suppress(Exception):
        lookup("torch._inductor.codecache:torch_key")()  # hashes torch's source files, once
    with contextlib.suppress(Exception):
        # The headers ignore the cache variable. They hold no model's code, so cells share them.
        headers = os.path.join(folder, "headers")
        assign("torch._inductor.codecache:_HEADER_DIR", headers)
        assign("torch._inductor.codecache:_HEADER_LOCK_DIR", os.path.join(headers, "locks"))
        assign(_PRECOMPILE_HEADER, _recording_time(lookup(_PRECOMPILE_HEADER)))


def _recording_time(build_header: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(build_header)
    def timed(*args: Any, **kwargs: Any) -> Any:
        start = time.perf_counter()
        try:
            return build_header(*args, **kwargs)
        finally:
            _header_builds_s.append(time.perf_counter() - start)

    return timed


def header_seconds() -> float:
    """Returns the time that this process has spent on precompiling headers."""
    return sum(_header_builds_s)


def probe_cpu() -> None:
    """Has inductor find the CPU's vector instructions, which it does by compiling test programs."""
    with contextlib.suppress(Exception):
        lookup("torch._inductor.cpu_vec_isa:pick_vec_isa")()


def set_up_triton() -> None:
    """Imports Triton, and has it hash its own files, which it does once in each process."""
    for name in _TRITON_KEY:
        with contextlib.suppress(Exception):
            lookup(name)()
            return


def load_triton() -> None:
    """Has Triton build the module through which it talks to the GPU's driver. It starts CUDA."""
    with contextlib.suppress(Exception):  # compiling will say what is wrong
        lookup("triton.runtime.driver:driver").active.get_current_target()


def has_cpp_compiler() -> bool:
    """Returns whether inductor finds a C++ compiler that runs."""
    try:
        find_compiler = lookup("torch._inductor.cpp_builder:get_cpp_compiler")
    except (ImportError, AttributeError):  # before torch 2.4
        find_compiler = lookup("torch._inductor.codecache:cpp_compiler")
    try:
        find_compiler()
    except (RuntimeError, OSError):
        return False
    return True


def option_names() -> set[str]:
    """Returns the names that `torch.compile(options=...)` accepts."""
    try:
        return set(lookup("torch._inductor.config:get_config_copy")())
    except AttributeError:  # in the earliest versions
        return set(lookup("torch._inductor.config:_config"))


def options_of_mode(mode: str) -> dict[str, Any]:
    """Returns the options that a compile mode stands for. Raises AttributeError before 2.1."""
    return dict(lookup("torch._inductor:list_mode_options")(mode))


def is_triton_unavailable(error: BaseException) -> bool:
    """Returns whether the exception says that Triton is missing or cannot use this GPU."""
    return type(error).__name__ in _TRITON_FAILURES


def evidence() -> dict[str, Any]:
    """Returns what inductor has done in this process, for a record's `evidence` field."""
    return {"cache_hits": dynamo_internals.counter("inductor").get("fxgraph_cache_hit", 0)}


def compile_threads() -> int | None:
    """Returns how many kernels inductor compiles at once."""
    threads: int | None = lookup_if_imported("torch._inductor.config:compile_threads", None)
    return threads


def skipped_cuda_graphs() -> bool:
    """Returns whether a graph ran without CUDA graphs although they were asked for."""
    return bool(dynamo_internals.counter("inductor").get("cudagraph_skips"))


def generated_sources() -> list[Path]:
    """Returns the source files that inductor has written to this process's cache folder."""
    cache = Path(os.environ[INDUCTOR_CACHE_VARIABLE])
    return [path for path in cache.rglob("*") if path.suffix in _SOURCE_SUFFIXES]


def is_generated_code_event(name: str) -> bool:
    """Returns whether a profiler event is a call of inductor's code. Its name holds a hash."""
    return name.startswith(_PROFILER_EVENT_PREFIX)


def compile_ahead_of_time(program: Any, options: Mapping[str, Any], file: Path) -> None:
    """Builds an exported program with AOTInductor. Needs torch 2.6."""
    build = lookup("torch._inductor:aoti_compile_and_package")
    build(program, package_path=str(file), inductor_configs=dict(options))


def load_compiled(file: Path) -> Callable[..., Any]:
    model: Callable[..., Any] = lookup("torch._inductor:aoti_load_package")(str(file))
    return model


def enable_freezing() -> None:
    """Turns freezing on for the whole process.

    As an option of torch.compile it reaches only inductor. A recent dynamo has by then made
    the weights inputs of the graph, so nothing would be frozen.
    """
    lookup("torch._inductor:config").freezing = True
