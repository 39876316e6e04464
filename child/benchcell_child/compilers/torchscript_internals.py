"""The private names of TorchScript: the flags that choose its executor and fuser, and its graphs.

They hold for torch 2.0 to 2.14. nvFuser's exist only in CUDA builds before 2.2.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch

from ..versions import torch_is_at_least

_C: Any = torch._C


class _Setting(NamedTuple):
    """The names, in torch._C, of the functions that change and read one global setting."""

    setter: str
    getter: str | None = None

    def set(self, value: Any) -> Any:
        return getattr(_C, self.setter)(value)


# A flag without a getter has a setter that returns the old value.
_FLAGS = {
    "profiling_executor": _Setting("_jit_set_profiling_executor"),
    "profiling_mode": _Setting("_jit_set_profiling_mode"),
    "optimize": _Setting("_set_graph_executor_optimize", "_get_graph_executor_optimize"),
    "texpr": _Setting("_jit_set_texpr_fuser_enabled", "_jit_texpr_fuser_enabled"),
    "te_must_use_llvm": _Setting("_jit_set_te_must_use_llvm_cpu", "_jit_get_te_must_use_llvm_cpu"),
    "fuse_on_cpu": _Setting("_jit_override_can_fuse_on_cpu", "_jit_can_fuse_on_cpu"),
    "fuse_on_cpu_legacy": _Setting(
        "_jit_override_can_fuse_on_cpu_legacy", "_jit_can_fuse_on_cpu_legacy"
    ),
    "fuse_on_gpu": _Setting("_jit_override_can_fuse_on_gpu", "_jit_can_fuse_on_gpu"),
    "nvfuser": _Setting("_jit_set_nvfuser_enabled", "_jit_nvfuser_enabled"),
    "onednn": _Setting("_jit_set_llga_enabled", "_jit_llga_enabled"),
    "autocast_pass": _Setting("_jit_set_autocast_mode"),
}
# The options of NNC, the fuser that benchcell calls `te`.
_NNC_OPTIONS = {
    "cat_wo_conditionals": _Setting("_jit_cat_wo_conditionals"),
    "reductions": _Setting("_jit_set_texpr_reductions_enabled", "_jit_texpr_reductions_enabled"),
    **{
        name: _Setting(f"_jit_set_te_{name}", f"_jit_get_te_{name}")
        for name in (
            "cuda_pointwise_loop_levels",
            "cuda_pointwise_block_count",
            "cuda_pointwise_block_size",
        )
    },
}
_ALWAYS_ON = ("optimize", "te_must_use_llvm")
_PROFILING = ("profiling_executor", "profiling_mode")
# The other flags that are on for each fuser. Every flag that is not listed is turned off.
_FLAGS_ON = {
    # Without `texpr`, whose pass removes them, the profiler's nodes would stay and be timed.
    "jit": (*_PROFILING, "texpr"),
    "te": (*_PROFILING, "texpr", "fuse_on_cpu", "fuse_on_gpu"),
    "old": ("fuse_on_cpu", "fuse_on_cpu_legacy", "fuse_on_gpu"),
    "nvf": (*_PROFILING, "nvfuser"),
    "onednn": (*_PROFILING, "onednn"),
}
# A pattern for the kind of node that each fuser leaves in an optimised graph.
_FUSION_NODES = {
    "te": r"TensorExpr(?:Dynamic)?Group",
    "old": "FusionGroup",
    "nvf": "CudaFusionGroup",
    "onednn": "oneDNNFusionGroup",
}
# The kinds of node that only hold, fetch, pack or pass on values, and compute nothing.
_IDLE_NODES = frozenset(
    f"prim::{kind}"
    for kind in (
        "Constant", "GetAttr", "profile", "profile_ivalue", "TupleConstruct", "TupleUnpack",
        "TupleIndex", "ListConstruct", "ListUnpack", "DictConstruct",
    )
)  # fmt: skip
# How the names of each fuser's kernels start in a profile.
KERNEL_PREFIXES = {"te": "fused_", "nvf": "CudaFusionGroup"}


def has_llvm() -> bool:
    """Returns whether torch was built with LLVM, which NNC needs on a CPU."""
    return bool(_C._llvm_enabled())


def has_nvfuser() -> bool:
    return bool(torch.version.cuda) and not torch_is_at_least(2, 2)


def _available_flags() -> dict[str, _Setting]:
    flags = {name: flag for name, flag in _FLAGS.items() if hasattr(_C, flag.setter)}
    if not has_nvfuser():
        flags.pop("nvfuser", None)
    return flags


def select_fuser(use: str, autocast_pass: bool) -> dict[str, bool]:
    """Sets every flag for this fuser, and returns the values that the flags then have.

    They can differ from what was asked for: a build without a GPU keeps `fuse_on_gpu` off.
    """
    wanted = {*_ALWAYS_ON, *_FLAGS_ON[use]}
    if autocast_pass:
        wanted.add("autocast_pass")
    for name, flag in _available_flags().items():
        flag.set(name in wanted)
    return read_flags()


def read_flags() -> dict[str, bool]:
    values = {}
    for name, flag in _available_flags().items():
        if flag.getter:
            values[name] = bool(getattr(_C, flag.getter)())
        else:
            values[name] = bool(flag.set(False))
            flag.set(values[name])
    return values


def set_nnc_options(options: Mapping[str, Any]) -> None:
    """Applies those of a fuser's options that are NNC's."""
    for name, setting in _NNC_OPTIONS.items():
        if name in options:
            setting.set(options[name])


def read_nnc_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values that NNC has for these options, or the given one if it has no getter."""
    return {
        name: getattr(_C, setting.getter)() if setting.getter else options[name]
        for name, setting in _NNC_OPTIONS.items()
        if name in options
    }


def print_kernels() -> None:
    """Makes the legacy fuser and nvFuser print the kernels that they generate."""
    os.environ.update(PYTORCH_FUSION_DEBUG="1", PYTORCH_NVFUSER_DUMP="cuda_kernel")


def last_graph() -> Any:
    """Returns the optimised graph that TorchScript ran last."""
    return _C._last_executed_optimized_graph()


def is_called_by(call: Callable[[], object]) -> bool:
    """Returns whether `call` runs TorchScript code. It is made only if any such code has run."""
    if last_graph() is None:
        return False
    callees = []

    def counting(original: Callable[..., Any]) -> Callable[..., Any]:
        def count_and_call(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
            callees.append(callee)
            return original(callee, *args, **kwargs)

        return count_and_call

    originals = {kind: kind.__call__ for kind in (_C.ScriptFunction, _C.ScriptMethod)}
    try:
        for kind, original in originals.items():
            kind.__call__ = counting(original)
        call()
    finally:
        for kind, original in originals.items():
            kind.__call__ = original
    return bool(callees)


def has_work(graph: Any) -> bool:
    """Returns whether the graph has any operator, fusion group or call."""
    return any(node.kind() not in _IDLE_NODES for node in graph.nodes())


def count_fusion_groups(graph_text: str) -> dict[str, int]:
    """Returns how many fusion groups of each fuser a printed graph has."""
    return {
        use: len(re.findall(rf"= prim::{node}(?:_\d+)?[\[(]", graph_text))
        for use, node in _FUSION_NODES.items()
    }


def hides_fusion_groups(graph_text: str) -> bool:
    """Returns whether the graph has differentiable subgraphs, which are printed without fusion."""
    return "prim::DifferentiableGraph" in graph_text


def nnc_kernels(graph: Any) -> list[str]:
    """Returns the code that NNC generates for each of its fusion groups in the graph."""
    groups = graph.findAllNodes("prim::TensorExprGroup", True)
    return [_C._te.TensorExprKernel(node.g("Subgraph")).get_code_text("") for node in groups]
