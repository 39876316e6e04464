"""Exports a model to ONNX, converts that for OpenVINO, and runs it on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from ..contract.recipe_options import Options
from ..winner.runtimes import (
    OPENVINO_FILE,
    import_quietly,
    openvino_model,
    openvino_positions,
    openvino_run,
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
from .serving import Applied


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Converts the model, unless `options.folder` already holds it. The handle is OpenVINO's."""
    graph = Graph(model, samples, options)
    with export_folder(options) as folder:
        exported, name = float_onnx(graph, folder), f"openvino-{options.quantize}"
        made = made_once(folder / name, graph, lambda to: _convert(exported, to, graph, options))
        compiled = openvino_model(file := made / OPENVINO_FILE, torch.get_num_threads())
    call = through_numpy(openvino_run(compiled))
    return Applied(call, compiled, graph.wrap, graph=graph, file=file)


def _convert(source: Path, folder: Path, graph: Graph, options: Options) -> None:
    runtime = import_quietly("openvino")
    converted = runtime.Core().read_model(str(source))
    if options.quantize:
        nncf, used = import_quietly("nncf"), openvino_positions(converted)
        arrays = [[one[position] for position in used] for one in calibrating_arrays(graph)]
        attends = any(node.get_type_name() == "Softmax" for node in converted.get_ops())
        kind = nncf.ModelType.TRANSFORMER if attends else None
        fix = nncf.OverflowFix.ENABLE if int8_overflows() else None
        converted = nncf.quantize(
            converted,
            nncf.Dataset(arrays),
            subset_size=len(arrays),
            model_type=kind,
            advanced_parameters=nncf.AdvancedQuantizationParameters(overflow_fix=fix),
        )
    runtime.save_model(converted, str(folder / OPENVINO_FILE), compress_to_fp16=False)
