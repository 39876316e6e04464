"""Every switch that picks TorchScript's executor and fuser. They hold for torch 2.0 to 2.14."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch

from ..failures import UnsupportedHere
from ..versions import torch_is_at_least

_C: Any = torch._C

# Each flag's setter and getter. A setter without a getter returns the old value.
_SWITCHES = {
    "profiling_executor": ("_jit_set_profiling_executor", None),
    "profiling_mode": ("_jit_set_profiling_mode", None),
    "optimize": ("_set_graph_executor_optimize", "_get_graph_executor_optimize"),
    "texpr": ("_jit_set_texpr_fuser_enabled", "_jit_texpr_fuser_enabled"),
    "te_must_use_llvm": ("_jit_set_te_must_use_llvm_cpu", "_jit_get_te_must_use_llvm_cpu"),
    "fuse_on_cpu": ("_jit_override_can_fuse_on_cpu", "_jit_can_fuse_on_cpu"),
    "fuse_on_cpu_legacy": ("_jit_override_can_fuse_on_cpu_legacy", "_jit_can_fuse_on_cpu_legacy"),
    "fuse_on_gpu": ("_jit_override_can_fuse_on_gpu", "_jit_can_fuse_on_gpu"),
    "nvfuser": ("_jit_set_nvfuser_enabled", "_jit_nvfuser_enabled"),
    "onednn": ("_jit_set_llga_enabled", "_jit_llga_enabled"),
    "autocast_pass": ("_jit_set_autocast_mode", None),
}
# NNC's own options, in the same form.
_KNOBS: dict[str, Any] = {
    "cat_wo_conditionals": ("_jit_cat_wo_conditionals", None),
    "reductions": ("_jit_set_texpr_reductions_enabled", "_jit_texpr_reductions_enabled"),
    **{
        f"cuda_pointwise_{knob}": tuple(
            f"_jit_{x}_te_cuda_pointwise_{knob}" for x in ("set", "get")
        )
        for knob in ("loop_levels", "block_count", "block_size")
    },
}
_PROFILING = ("profiling_executor", "profiling_mode")
# The flags that are on for each fuser, beside `optimize` and `te_must_use_llvm`.
_ON = {
    "jit": _PROFILING,
    "te": (*_PROFILING, "texpr", "fuse_on_cpu", "fuse_on_gpu"),
    "old": ("fuse_on_cpu", "fuse_on_cpu_legacy", "fuse_on_gpu"),
    "nvf": (*_PROFILING, "nvfuser"),
    "onednn": (*_PROFILING, "onednn"),
}
FUSION_NODES = {
    "te": r"TensorExpr(?:Dynamic)?Group",
    "old": "FusionGroup",
    "nvf": "CudaFusionGroup",
    "onednn": "oneDNNFusionGroup",
}


def _has_nvfuser() -> bool:
    return bool(torch.version.cuda) and not torch_is_at_least(2, 2)


def require(use: str, device: str) -> None:
    build = f"torch {torch.__version__}"
    if device not in ("cpu", "cuda") and use != "jit":
        raise UnsupportedHere(f"{use} does not fuse on {device}")
    if use == "te" and device == "cpu" and not _C._llvm_enabled():
        raise UnsupportedHere(f"te needs LLVM to fuse on a CPU, and {build} was built without it")
    if use == "nvf" and not _has_nvfuser():
        raise UnsupportedHere(f"{build} has no nvFuser, which only CUDA builds before 2.2 hold")
    if use == "nvf" and device != "cuda":
        raise UnsupportedHere("nvFuser runs only on the device cuda")
    if use == "onednn" and (device != "cpu" or not torch.backends.mkldnn.is_available()):
        raise UnsupportedHere(
            f"onednn needs the device cpu and a torch with oneDNN; this is {build}"
        )


def _switches() -> dict[str, tuple[Callable[[bool], Any], Callable[[], Any] | None]]:
    return {
        flag: (getattr(_C, setter), getattr(_C, getter) if getter else None)
        for flag, (setter, getter) in _SWITCHES.items()
        if hasattr(_C, setter) and (flag != "nvfuser" or _has_nvfuser())
    }


def apply(use: str, autocast_pass: bool) -> dict[str, bool]:
    on = {"optimize", "te_must_use_llvm", *_ON[use], *(["autocast_pass"] if autocast_pass else [])}
    for flag, (setter, _) in _switches().items():
        setter(flag in on)
    return read_back()  # a build without a GPU keeps `fuse_on_gpu` off


def set_knobs(options: Mapping[str, Any]) -> None:
    for name in options.keys() & _KNOBS.keys():
        getattr(_C, _KNOBS[name][0])(options[name])


def read_knobs(options: Mapping[str, Any]) -> dict[str, Any]:
    getters = {name: getter for name, (_, getter) in _KNOBS.items() if name in options}
    return {name: getattr(_C, get)() if get else options[name] for name, get in getters.items()}


def last_graph() -> Any:
    return _C._last_executed_optimized_graph()


def nnc_kernels(graph: Any) -> dict[str, str]:
    groups = graph.findAllNodes("prim::TensorExprGroup", True)
    kernels = [_C._te.TensorExprKernel(node.g("Subgraph")) for node in groups]
    return {f"kernel-{i}.txt": kernel.get_code_text("") for i, kernel in enumerate(kernels)}


def read_back() -> dict[str, bool]:
    flags = {}
    for flag, (setter, getter) in _switches().items():
        flags[flag] = bool(getter() if getter else setter(False))
        if getter is None:
            setter(flags[flag])
    return flags
