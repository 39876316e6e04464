"""Exports a model to ONNX, and runs it in ONNX Runtime."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from ..contract.catalogue import CALIBRATED, ONNX_LEVELS
from ..contract.recipe_options import Options
from ..winner.runtimes import (
    ONNX_FILE,
    import_quietly,
    onnx_run,
    onnx_session,
    position_of,
)
from .exporting import (
    calibrating_arrays,
    export_folder,
    float_onnx,
    int8_overflows,
    made_once,
    through_numpy,
)
from .graph import Graph
from .serving import Applied, Call


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Exports the model, unless `options.folder` already holds it. The handle is the session."""
    graph = Graph(model, samples, options)
    with export_folder(options) as folder:
        file = exported = float_onnx(graph, folder)
        if options.quantize:
            bits = (options.options or {}).get("weight_bits", 7 if int8_overflows() else 8)
            file = (
                made_once(
                    folder / f"onnx-{options.quantize}-{bits}",
                    graph,
                    lambda draft: _quantize(
                        exported, draft / ONNX_FILE, graph, options.quantize, bits
                    ),
                )
                / ONNX_FILE
            )
        session = open_session(file, options)
    return Applied(call_of(session, options), session, graph.wrap, graph=graph, file=file)


def _quantize(source: Path, target: Path, graph: Graph, scheme: str | None, bits: int) -> None:
    """Gives each output channel its own scale."""
    tools, model = import_quietly("onnxruntime.quantization"), import_quietly("onnx").load(source)
    del model.graph.value_info[:]  # the quantiser transposes weights, and infers them again
    shared = {"per_channel": True, "reduce_range": bits == 7, "use_external_data_format": True}
    if scheme != CALIBRATED:
        tools.quantize_dynamic(model, target, op_types_to_quantize=["MatMul"], **shared)
        return
    names = [node.name for node in model.graph.input]
    feeds = iter([{x: one[position_of(x)] for x in names} for one in calibrating_arrays(graph)])
    # Between convolutions the activations stay in int8. Elsewhere that costs too much accuracy.
    has_convolutions = any(node.op_type == "Conv" for node in model.graph.node)
    tools.quantize_static(
        model,
        target,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        op_types_to_quantize=None if has_convolutions else ["MatMul", "Gemm"],
        activation_type=tools.QuantType.QUInt8,
        extra_options={"MatMulConstBOnly": True},
        **shared,
    )


def optimization_level(options: Options) -> str:
    return ONNX_LEVELS[(options.options or {}).get("optimization", "all")]


def may_use_tf32() -> bool:
    """Returns torch's switch for matrix products. ONNX Runtime's one switch follows it."""
    matmul: Any = torch.backends.cuda.matmul
    precision = getattr(matmul, "fp32_precision", None)  # from torch 2.9, `allow_tf32` may raise
    return bool(matmul.allow_tf32 if precision is None else precision == "tf32")


def open_session(file: Path, options: Options, profile: str = "") -> Any:
    level = optimization_level(options)
    return onnx_session(
        file, torch.get_num_threads(), options.device, level, may_use_tf32(), profile
    )


def needs_dlpack(session: Any, device: str) -> bool:
    types = [node.type for node in (*session.get_inputs(), *session.get_outputs())]
    return device != "cpu" or "tensor(bfloat16)" in types


def call_of(session: Any, options: Options) -> Call:
    """Returns a function that runs the session on those of a graph's tensors that it uses."""
    if not needs_dlpack(session, options.device):
        return through_numpy(onnx_run(session))
    used = {node.name: position_of(node.name) for node in session.get_inputs()}
    return _call_through_dlpack(import_quietly("onnxruntime"), session, used, options.device)


def _call_through_dlpack(runtime: Any, session: Any, used: dict[str, int], device: str) -> Call:
    """Returns a call that leaves tensors on their device, and takes dtypes that NumPy lacks."""
    place, outputs = torch.device(device), [node.name for node in session.get_outputs()]

    def call(*tensors: torch.Tensor) -> list[torch.Tensor]:
        binding = session.io_binding()
        given = {name: tensors[position].detach().contiguous() for name, position in used.items()}
        values = {name: runtime.OrtValue.from_dlpack(tensor) for name, tensor in given.items()}
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        for name in outputs:
            binding.bind_output(name, place.type, place.index or 0)
        binding.synchronize_inputs()
        session.run_with_iobinding(binding)
        return list(map(from_dlpack, binding.get_outputs()))

    return call
