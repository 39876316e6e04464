"""Exports a model to ONNX, and runs it in ONNX Runtime."""

from __future__ import annotations

import importlib
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack

from ..compilers import dynamo_internals
from ..contract.catalogue import NO_TELEMETRY, ONNX_LEVELS
from ..contract.recipe_options import Options
from .graph import Graph
from .serving import Applied, Call

PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}
MODEL_FILE = "model.onnx"


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Exports the model, unless `options.folder` already holds it. The handle is the session."""
    graph = Graph(model, samples[0], options)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(options.folder or os.path.join(scratch, "exported"), MODEL_FILE)
        if file.exists():
            graph.module(*graph.args)  # shows the graph its outputs, as exporting does
        else:
            _export_to_onnx(graph, file, options)
        session = open_session(file, options)
    return Applied(call_of(session, options), session, graph.wrap, graph=graph)


def _runtime() -> Any:
    os.environ.update(NO_TELEMETRY)  # it is read once, as the library is imported
    return importlib.import_module("onnxruntime")


def _export_to_onnx(graph: Graph, file: Path, options: Options) -> None:
    """Writes the file's folder, which appears only once it is whole."""
    _runtime()
    file.parent.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=file.parent.parent), file.name)
    program = dynamo_internals.export(graph.module, graph.args, graph.dynamic_dims)
    names = list(map(input_name, range(len(graph.args))))
    torch.onnx.export(program, (), draft, input_names=names, dynamo=True, verbose=False)
    if options.quantize:
        exported = importlib.import_module("onnx").load(draft)
        del exported.graph.value_info[:]  # the quantiser transposes weights, and infers them again
        draft.with_suffix(".onnx.data").unlink(missing_ok=True)
        importlib.import_module("onnxruntime.quantization").quantize_dynamic(
            exported,
            draft,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,  # 7-bit weights, because 8 bits overflow on x86 CPUs that lack VNNI
            use_external_data_format=True,
        )
    draft.parent.rename(file.parent)


def open_session(file: Path, options: Options, profile_prefix: str | None = None) -> Any:
    runtime, device = _runtime(), torch.device(options.device)
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads, settings.inter_op_num_threads = torch.get_num_threads(), 1
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # between calls
    level = ONNX_LEVELS[(options.options or {}).get("optimization", "all")]
    settings.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    if profile_prefix:
        settings.enable_profiling, settings.profile_file_prefix = True, profile_prefix
    provider = (PROVIDERS[device.type], {"device_id": device.index} if device.index else {})
    session = runtime.InferenceSession(file, settings, providers=[provider])
    session.disable_fallback()  # it would change providers after an error
    return session


def call_of(session: Any, options: Options) -> Call:
    """Returns a function that runs the session on those of a graph's tensors that it uses."""
    used = {node.name: int(node.name.removeprefix("input")) for node in session.get_inputs()}
    types = [node.type for node in (*session.get_inputs(), *session.get_outputs())]
    if options.device == "cpu" and "tensor(bfloat16)" not in types:
        return _call_through_numpy(session, used)
    return _call_through_dlpack(_runtime(), session, used, options.device)


def input_name(position: int) -> str:
    return f"input{position}"


def _call_through_numpy(session: Any, used: dict[str, int]) -> Call:
    """Returns the call with the least overhead. No tensor is copied."""
    run, outputs = session.run, [node.name for node in session.get_outputs()]

    def call(*tensors: torch.Tensor) -> list[torch.Tensor]:
        feed = {name: tensors[position].detach().numpy() for name, position in used.items()}
        return list(map(torch.from_numpy, run(outputs, feed)))

    return call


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
