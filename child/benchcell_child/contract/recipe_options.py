"""The plain values that tell the recipes how to run a model. `fastest` writes them to its file."""

from __future__ import annotations

from typing import Any, NamedTuple

from .workload import Fuser, Workload


class Options(NamedTuple):
    """How to run a model."""

    use: str = "eager"  # the fuser
    options: Any = None  # the fuser's own
    compile_mode: str | None = None
    fullgraph: bool = False
    quantize: str | None = None
    cast: str | None = None  # the dtype to convert the model and its inputs to
    autocast: str | None = None
    device: str = "cpu"
    threads: int | None = None
    training: bool = False
    generates: bool = False  # whether the model is the `generate` method of a module
    dynamic: str = "static"
    dynamic_dims: Any = None  # the dimensions that may vary, by the path of their input
    folder: str | None = None  # in which to keep an exported model, and to look for one


def options_of(fuser: Fuser, workload: Workload, dynamic_dims: Any) -> Options:
    converts = workload.baseline_dtype and workload.dtype != "native" and not workload.autocasts
    return Options(
        use=fuser.use,
        options=fuser.options,
        compile_mode=fuser.compile_mode,
        fullgraph=fuser.fullgraph,
        quantize=fuser.quantize,
        cast=workload.dtype if converts else None,
        autocast=workload.compute_dtype if workload.autocasts else None,
        device=workload.device,
        training=workload.step.grad,
        generates=workload.generates,
        dynamic=workload.dynamic,
        dynamic_dims=dict(dynamic_dims),
    )
