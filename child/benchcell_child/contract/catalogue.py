"""Lists the names that a manifest may use, and what the driver knows about each fuser."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .outcomes import Word
from .workload import Workload

OPTIMIZERS = ("sgd", "adam", "adamw")
DTYPES = (
    "native", "float32", "float64", "float16", "bfloat16", "amp-bfloat16", "amp-float16",
    "complex64", "complex128", "float8_e4m3fn", "float8_e5m2",
    "int8", "int16", "int32", "int64", "uint8",
)  # fmt: skip
DTYPE_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "long": "int64"}
DEVICES = ("cpu", "cuda", "xla", "mps", "xpu", "hpu", "mtia", "npu", "meta")
DYNAMIC = ("static", "batch", "all")
# Each quantisation scheme, and the lowest signal-to-noise ratio that passes the check, in dB.
SCHEMES = {
    "int8-weight-only": 25.0,
    "int8-dynamic": 20.0,
    "int8-static": 20.0,
    "int4-weight-only": 10.0,
}
CALIBRATED = "int8-static"  # the scheme that learns the ranges of activations from samples
# The same for a variant whose dtype is narrower than its baseline's. Autocast has its dtype's.
DTYPE_FLOORS_DB = {
    "float32": 80.0, "complex64": 80.0, "float16": 40.0, "bfloat16": 25.0,
    "float8_e4m3fn": 15.0, "float8_e5m2": 10.0,
}  # fmt: skip
COMPILE_MODES = ("default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs", "lite")

# Environment variables that change what torch does. Only these are recorded with a run.
TORCH_VARIABLE_PREFIXES = (
    "TORCH_", "TORCHDYNAMO_", "TORCHINDUCTOR_", "PYTORCH_", "ATEN_", "TRITON_", "OMP_", "GOMP_",
    "KMP_", "MKL_", "OPENBLAS_", "DNNL_", "ONEDNN_", "CUDA_", "CUBLAS_", "CUDNN_", "NVIDIA_TF32_",
    "XLA_", "PJRT_", "MALLOC_", "GLIBC_TUNABLES", "LD_PRELOAD", "CXX",
)  # fmt: skip

# What gives any process the allocator `steady`.
STEADY_VARIABLES = "MALLOC_TRIM_THRESHOLD_=68719476736 MALLOC_MMAP_THRESHOLD_=33554432"

INDUCTOR_CACHE_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"
EXPORT_CACHE_VARIABLE = "BENCHCELL_EXPORT_DIR"
# The variable that locates each compiler's cache, and its subfolder in a cell's private cache.
CACHE_VARIABLES = {
    INDUCTOR_CACHE_VARIABLE: "inductor",
    "TRITON_CACHE_DIR": "triton",
    "TORCH_EXTENSIONS_DIR": "extensions",
    "PYTORCH_KERNEL_CACHE_PATH": "kernels",
    "CUDA_CACHE_PATH": "cuda",
    EXPORT_CACHE_VARIABLE: "exports",
}
# Caches that children do not inherit, because a first compile must start from an empty cache.
DISABLED_CACHE_VARIABLES = ("XLA_PERSISTENT_CACHE_PATH",)
NO_TELEMETRY = {"ORT_DISABLE_TELEMETRY": "1"}  # ONNX Runtime's is on by default
ONNX_LEVELS = {  # of graph optimisation
    "all": "ORT_ENABLE_ALL",
    "extended": "ORT_ENABLE_EXTENDED",
    "basic": "ORT_ENABLE_BASIC",
    "none": "ORT_DISABLE_ALL",
}
# The compilers' variables that every child gets, unless the user has set them.
COMPILER_DEFAULTS = {
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compile workers would disturb the timing
    "TORCHINDUCTOR_FX_GRAPH_REMOTE_CACHE": "0",
    "TORCHINDUCTOR_AUTOGRAD_REMOTE_CACHE": "0",
    **NO_TELEMETRY,
}


class SetupStep(Word):
    """One-off work that depends on no model. `startup.compiler_setup` does it before any cell."""

    DYNAMO = "dynamo"  # import dynamo
    INDUCTOR = "inductor"  # import inductor, and choose the folder for its precompiled headers
    INDUCTOR_CPU = "inductor-cpu"  # find out which vector instructions the CPU has
    TRITON = "triton"  # import Triton, which compiles inductor's kernels for a GPU


@dataclass(frozen=True)
class Priming:
    """Says how to compile a tiny model before a fuser's first cell, to build shared files."""

    use: str  # the fuser that compiles the tiny model
    option_prefix: str  # options that start with this change the files, so they are primed too


@dataclass(frozen=True)
class FuserEntry:
    """What the driver knows about a fuser without importing it."""

    module: str  # in benchcell_child.fusers; it has a class called Adapter
    # Each option's allowed values, or its type. With None, any option is passed on unchecked.
    options: dict[str, tuple[object, ...] | type] | None = None
    needs: tuple[SetupStep, ...] = ()  # the set-up steps to run before its first cell
    needs_on_cpu: tuple[SetupStep, ...] = ()  # further steps, if the cell's device is the CPU
    needs_on_cuda: tuple[SetupStep, ...] = ()
    priming: Priming | None = None
    proof_model: str = "pointwise"  # a built-in model that it can fuse, for `benchcell doctor`
    own_schemes: tuple[str, ...] | None = None  # if it quantises by itself, and not with torchao


_CAPTURE: dict[str, tuple[object, ...] | type] = {"capture": ("trace", "script"), "freeze": bool}
_NNC: dict[str, tuple[object, ...] | type] = {
    "cat_wo_conditionals": bool,
    "reductions": bool,
    "cuda_pointwise_loop_levels": (2, 3),
    "cuda_pointwise_block_count": int,
    "cuda_pointwise_block_size": int,
}
# Tracing imports much of what dynamo does, which would take each child half a second.
_TRACE = FuserEntry("torchscript", _CAPTURE, needs=(SetupStep.DYNAMO,))
_DYNAMO = FuserEntry("dynamo", needs=(SetupStep.DYNAMO,))
_DYNAMO_WITHOUT_OPTIONS = replace(_DYNAMO, options={})
_INDUCTOR = FuserEntry(
    "dynamo",
    needs=(SetupStep.DYNAMO, SetupStep.INDUCTOR),
    needs_on_cpu=(SetupStep.INDUCTOR_CPU,),
    needs_on_cuda=(SetupStep.TRITON,),
    priming=Priming(use="inductor", option_prefix="cpp"),
)

FUSERS = {
    "eager": FuserEntry("eager", {}),
    "jit": _TRACE,
    "te": replace(_TRACE, options={**_CAPTURE, **_NNC}),
    "old": _TRACE,
    "nvf": _TRACE,
    "onednn": replace(_TRACE, proof_model="mlp"),
    "inductor": _INDUCTOR,
    "aoti": replace(_INDUCTOR, module="aoti"),
    "aot_eager": _DYNAMO_WITHOUT_OPTIONS,
    "cudagraphs": _DYNAMO_WITHOUT_OPTIONS,
    "openxla": _DYNAMO_WITHOUT_OPTIONS,
    "onnxruntime": FuserEntry(
        "onnx",
        {"optimization": tuple(ONNX_LEVELS), "weight_bits": (7, 8)},
        needs=(SetupStep.DYNAMO,),
        own_schemes=("int8-dynamic", CALIBRATED),
    ),
    "openvino": FuserEntry("openvino", {}, needs=(SetupStep.DYNAMO,), own_schemes=(CALIBRATED,)),
}
USER_FUSER = FuserEntry("user")
PLAIN_FUNCTION = FuserEntry("user")  # stands for `eager` in a variant that has a `function`
FUNCTION_PREFIX = "fn:"  # before FILE.py:FUNCTION, for a function that replaces the model


def calibrates(sample: int) -> bool:
    """Whether the sample at this position calibrates a way. The others judge it."""
    return sample % 2 == 0


def fuser_entry(use: str) -> FuserEntry | None:
    """Returns the entry for a fuser's `use`, or None if there is no such fuser."""
    if split_file_reference(use):
        return USER_FUSER
    if use.startswith("dynamo:") and use != "dynamo:":
        return _INDUCTOR if use == "dynamo:inductor" else _DYNAMO
    return FUSERS.get(use)


def uses_torch_compile(use: str) -> bool:
    entry = fuser_entry(use)
    return entry is not None and entry.module == "dynamo"


def setup_steps(use: str, workload: Workload) -> list[SetupStep]:
    """Returns the set-up steps that must run before a cell of this fuser and workload."""
    steps: list[SetupStep] = []
    for entry in filter(None, map(fuser_entry, (use, workload.own_compiler or ""))):
        steps += entry.needs
        if workload.device == "cpu":
            steps += entry.needs_on_cpu
        elif workload.device_kind == "cuda":
            steps += entry.needs_on_cuda
    if workload.step.updates and not workload.test:
        steps.append(SetupStep.DYNAMO)  # torch.optim imports dynamo
    return list(dict.fromkeys(steps))


def split_file_reference(reference: str) -> tuple[str, str] | None:
    """Splits `FILE.py:FUNCTION` into its two parts. Returns None for any other text."""
    path, _, function = reference.rpartition(":")
    return (path, function) if path.endswith(".py") and function else None


def split_module_reference(reference: str) -> tuple[str, str] | None:
    """Splits `py:MODULE:FUNCTION` into module and function. Returns None for any other text."""
    parts = reference.split(":")
    return (parts[1], parts[2]) if len(parts) == 3 and parts[0] == "py" and all(parts) else None
