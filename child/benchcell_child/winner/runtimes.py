"""Opens a model's files in their runtime. benchcell's own recipes open them with this code too."""

from __future__ import annotations

import importlib
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

Run = Callable[..., Any]  # takes a graph's arrays or tensors in order, and returns its outputs
ONNX_FILE, OPENVINO_FILE, TORCH_FILE, AOTI_FILE = "model.onnx", "model.xml", "model.pt", "model.pt2"
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}


def import_quietly(name: str) -> Any:
    """Imports a library with its telemetry off. Each of them decides that as it is imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    if name.startswith(("openvino", "nncf")):  # both use a stub if this module is missing
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    return importlib.import_module(name)


def input_name(position: int) -> str:
    return f"input{position}"


def position_of(name: str) -> int:
    return int(name.removeprefix("input"))


def onnx_session(
    file: Path, threads: int, device: str, level: str, tf32: bool, profile: str = ""
) -> Any:
    runtime, (kind, _, index) = import_quietly("onnxruntime"), device.partition(":")
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads, settings.inter_op_num_threads = threads, 1
    settings.add_session_config_entry("session.force_spinning_stop", "1")  # between calls
    settings.graph_optimization_level = getattr(runtime.GraphOptimizationLevel, level)
    if profile:
        settings.enable_profiling, settings.profile_file_prefix = True, profile
    on_gpu = {"device_id": int(index or 0), "use_tf32": int(tf32)}  # its default is on
    provider = (PROVIDERS[kind], on_gpu if kind == "cuda" else {})
    session = runtime.InferenceSession(file, settings, providers=[provider])
    session.disable_fallback()  # it would change providers after an error
    return session


def onnx_run(session: Any) -> Run:
    used = {node.name: position_of(node.name) for node in session.get_inputs()}
    run, outputs = session.run, [node.name for node in session.get_outputs()]
    return lambda *arrays: run(outputs, {name: arrays[i] for name, i in used.items()})


def openvino_model(file: Path, threads: int) -> Any:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",  # its default is bfloat16 on a CPU that has it
        "ENABLE_CPU_PINNING": False,
    }
    return import_quietly("openvino").Core().compile_model(str(file), "CPU", settings)


def openvino_positions(model: Any) -> list[int]:
    """Returns which of the graph's tensors each of the model's inputs is."""
    names = (one.get_node().get_friendly_name() for one in model.inputs)
    return list(map(position_of, names))


def openvino_run(model: Any) -> Run:
    used, local = openvino_positions(model), threading.local()

    def run(*arrays: Any) -> Any:
        if not hasattr(local, "request"):  # a request serves one call at a time
            local.request = model.create_infer_request()
        return local.request.infer([arrays[i] for i in used], share_inputs=True).to_tuple()

    return run


def _aoti_run(torch: Any, file: str) -> Run:
    """torch's public loader compiles test programs to learn about the CPU, so this avoids it."""
    try:
        loader = torch._C._aoti.AOTIModelPackageLoader(file, "model", False, 1, -1)
    except TypeError:  # before torch 2.8
        return cast(Run, importlib.import_module("torch._inductor").aoti_load_package(file))
    return lambda *tensors: loader.run(list(tensors))


def open_runtime(folder: Path, described: dict[str, Any], threads: int) -> Run:
    runtime, device = described["runtime"], described["device"]
    if runtime == "onnxruntime":
        level, tf32 = described["level"], described["tf32"]
        session = onnx_session(folder / ONNX_FILE, threads, device, level, tf32)
        if session.get_providers()[0] != PROVIDERS[device.partition(":")[0]]:
            raise RuntimeError(f"this model needs an onnxruntime that can use {device}")
        return onnx_run(session)
    if runtime == "openvino":
        return openvino_run(openvino_model(folder / OPENVINO_FILE, threads))
    torch: Any = importlib.import_module("torch")
    torch.set_num_threads(threads)
    if runtime == "aoti":
        model = _aoti_run(torch, str(folder / AOTI_FILE))
    elif runtime == "torchscript":
        torch.jit.enable_onednn_fusion(described["onednn"])
        model = torch.jit.load(folder / TORCH_FILE)
    else:
        model = torch.load(folder / TORCH_FILE, weights_only=False)
    return model
