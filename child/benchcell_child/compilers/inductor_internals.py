"""The private names of inductor and AOTInductor.

They hold for torch 2.0 to 2.14, unless a function names a later first version. Importing this
file does not import torch.
"""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..contract.catalogue import INDUCTOR_CACHE_VARIABLE
from . import dynamo_internals
from .names import assign, lookup, lookup_if_imported

COMPILER = "torch._inductor.compile_fx"
# From Triton 3.4, and before it.
_TRITON_KEY = ("triton.runtime.cache:triton_key", "triton.compiler.compiler:triton_key")
_TRITON_FAILURES = ("TritonMissing", "GPUTooOldForTriton")
_RUN_NODE = "torch._inductor.graph:GraphLowering.run_node"
_CALL_GRAPH = "torch._inductor.output_code:CompiledFxGraph.__call__"
_GRAPH_CACHES = (
    "torch._inductor.config:fx_graph_cache",
    "torch._functorch.config:enable_autograd_cache",
)
_KERNEL_CALL = re.compile(r"\s*(?:cpp|triton_[a-z]+)_fused(_\w+_)\d+(?:\.run)?\(")
_SOURCE_SUFFIXES = (".py", ".cpp", ".cu")
_PROFILER_EVENT_PREFIX = "## Call CompiledFxGraph"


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
    """Returns whether a graph, or a part that was split off one, ran without CUDA graphs."""
    counters = dynamo_internals.counter("inductor")
    return bool(counters.get("cudagraph_skips") or counters.get("cudagraph_partitions"))


def generated_sources() -> list[Path]:
    """Returns the source files that inductor has written to this process's cache folder."""
    cache = Path(os.environ[INDUCTOR_CACHE_VARIABLE])
    return [path for path in cache.rglob("*") if path.suffix in _SOURCE_SUFFIXES]


def is_generated_code_event(name: str) -> bool:
    """Returns whether a profiler event is a call of inductor's code. Its name holds a hash."""
    return name.startswith(_PROFILER_EVENT_PREFIX)


@contextlib.contextmanager
def calling_graphs_through(call: Callable[[Callable[..., Any], Any, Any], Any]) -> Iterator[None]:
    """Has `call(run, graph, inputs)` stand in for each compiled graph's call, from torch 2.6."""
    try:
        run = lookup(_CALL_GRAPH)
    except (ImportError, AttributeError):
        yield
        return
    assign(_CALL_GRAPH, lambda graph, inputs: call(run, graph, inputs))
    try:
        yield
    finally:
        assign(_CALL_GRAPH, run)


def kernel_called_by(line: str) -> str | None:
    """Returns the operators in the name of the kernel that a line of inductor's wrapper calls."""
    called = _KERNEL_CALL.match(line)
    return called[1] if called else None


def watch_lowering() -> list[tuple[Any, str, int]]:
    """Returns a list to which later compiles add each node that inductor generates code for.

    With a node come the ATen operator that was decomposed into it, and its number of elements.
    """
    nodes: list[tuple[Any, str, int]] = []
    run_node = lookup(_RUN_NODE)

    def record_and_run(graph: Any, node: Any) -> Any:
        operator, value = node.meta.get("original_aten"), node.meta.get("val")
        if operator and hasattr(value, "numel") and not getattr(node.target, "is_view", False):
            elements = value.numel()
            hint = elements if isinstance(elements, int) else elements.node.hint or 1
            nodes.append((node, str(operator).rpartition(".")[0], hint))
        return run_node(graph, node)

    assign(_RUN_NODE, record_and_run)
    for switch in _GRAPH_CACHES:  # a graph from the cache is not lowered. Its kernels stay cached
        with contextlib.suppress(AttributeError):
            assign(switch, False)
    return nodes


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
