"""The names that a manifest may use, and where the code behind each one lives."""

from __future__ import annotations

from dataclasses import dataclass

MODES = ("eval", "backward", "train")
DTYPES = (
    "native", "float32", "float64", "float16", "bfloat16", "amp-bfloat16", "amp-float16",
    "complex64", "complex128", "float8_e4m3fn", "float8_e5m2",
    "int8", "int16", "int32", "int64", "uint8",
)  # fmt: skip
DTYPE_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "long": "int64"}
DEVICES = ("cpu", "cuda", "xla", "mps", "xpu", "hpu", "mtia", "npu", "meta")
DYNAMIC = ("static", "batch", "all")
# Each quantisation scheme, and the least signal-to-noise ratio that it must keep, in dB.
SCHEMES = {"int8-weight-only": 25.0, "int8-dynamic": 20.0, "int4-weight-only": 10.0}
COMPILE_MODES = ("default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs", "lite")

# Environment variables that change what torch does. Only these are recorded with a run.
TORCH_VARIABLE_PREFIXES = (
    "TORCH_", "TORCHDYNAMO_", "TORCHINDUCTOR_", "PYTORCH_", "ATEN_", "TRITON_", "OMP_", "GOMP_",
    "KMP_", "MKL_", "OPENBLAS_", "DNNL_", "ONEDNN_", "CUDA_", "CUBLAS_", "CUDNN_", "NVIDIA_TF32_",
    "XLA_", "PJRT_", "MALLOC_", "GLIBC_TUNABLES", "LD_PRELOAD", "CXX",
)  # fmt: skip


@dataclass(frozen=True)
class FuserEntry:
    module: str  # in benchcell_child.fusers; it has a class called Adapter
    # Each option's allowed values, or its type. None leaves the options to torch or the user.
    options: dict[str, tuple[object, ...] | type] | None = None
    needs: tuple[str, ...] = ()  # one-off work, by its name in benchcell_child.groundwork
    proof_model: str = "pointwise"  # a built-in model that gives this fuser something to do


_CAPTURE: dict[str, tuple[object, ...] | type] = {"capture": ("trace", "script"), "freeze": bool}
_NNC: dict[str, tuple[object, ...] | type] = {
    "cat_wo_conditionals": bool,
    "reductions": bool,
    "cuda_pointwise_loop_levels": (2, 3),
    "cuda_pointwise_block_count": int,
    "cuda_pointwise_block_size": int,
}
_DYNAMO = FuserEntry("dynamo", needs=("dynamo",))
_INDUCTOR = FuserEntry("dynamo", needs=("dynamo", "inductor"))

FUSERS = {
    "eager": FuserEntry("eager", {}),
    "jit": FuserEntry("torchscript", _CAPTURE),
    "te": FuserEntry("torchscript", {**_CAPTURE, **_NNC}),
    "old": FuserEntry("torchscript", _CAPTURE),
    "nvf": FuserEntry("torchscript", _CAPTURE),
    "onednn": FuserEntry("torchscript", _CAPTURE, proof_model="mlp"),
    "inductor": _INDUCTOR,
    "aoti": FuserEntry("aoti", needs=_INDUCTOR.needs),
    "aot_eager": FuserEntry("dynamo", {}, ("dynamo",)),
    "cudagraphs": FuserEntry("dynamo", {}, ("dynamo",)),
    "openxla": FuserEntry("dynamo", {}, ("dynamo",)),
}
USER_FUSER = FuserEntry("user")


def fuser_entry(use: str) -> FuserEntry | None:
    if split_file_reference(use):
        return USER_FUSER
    if use.startswith("dynamo:") and use != "dynamo:":
        return _INDUCTOR if use == "dynamo:inductor" else _DYNAMO
    return FUSERS.get(use)


def split_file_reference(reference: str) -> tuple[str, str] | None:
    """The path and the function of `FILE.py:FUNCTION`."""
    path, _, function = reference.rpartition(":")
    return (path, function) if path.endswith(".py") and function else None


def split_module_reference(reference: str) -> tuple[str, str] | None:
    """The module and the function of `py:package.module:function`."""
    parts = reference.split(":")
    return (parts[1], parts[2]) if len(parts) == 3 and parts[0] == "py" and all(parts) else None
