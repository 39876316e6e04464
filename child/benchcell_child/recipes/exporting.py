"""Exports a graph with its dynamic sizes, and keeps each file that is made of it for later."""

from __future__ import annotations

import contextlib
import json
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from ..compilers import export_internals
from ..contract.catalogue import calibrates
from ..contract.recipe_options import Options
from ..winner.requirements import cpu_features
from ..winner.runtimes import ONNX_FILE, Run, import_quietly, input_name
from .graph import Graph
from .serving import Call

FLOAT_ONNX, NOTES_FILE = "onnx", "notes.json"
_MOST_CALIBRATING = 128


@contextlib.contextmanager
def export_folder(options: Options) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(options.folder or scratch)


def made_once(folder: Path, graph: Graph, make: Callable[[Path], object]) -> Path:
    """Has `make` fill a folder, unless that has been done. It appears only once it is whole."""
    if folder.exists():
        graph.conditions = json.loads((folder / NOTES_FILE).read_text())["conditions"]
        if not hasattr(graph, "output_count"):
            graph.module(*graph.args)  # shows the graph its outputs, as exporting does
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft, started = Path(tempfile.mkdtemp(dir=folder.parent)), time.perf_counter()
    make(draft)
    notes = {"conditions": graph.conditions, "seconds": time.perf_counter() - started}
    (draft / NOTES_FILE).write_text(json.dumps(notes))
    return draft.rename(folder)


def exported_program(graph: Graph) -> Any:
    args = list(graph.general_args())
    for position, dims in enumerate(graph.dynamic_dims):
        for dim in (dim for dim in dims if args[position].shape[dim] == 1):
            args[position] = torch.cat([args[position]] * 2, dim)
    program = export_internals.export(graph.module, tuple(args), graph.dynamic_dims)
    graph.conditions = export_internals.shape_conditions(program, graph.dynamic_dims)
    return program


def float_onnx(graph: Graph, folder: Path) -> Path:
    """Returns the graph's ONNX file, from which every runtime and every precision starts."""

    def make(draft: Path) -> None:
        import_quietly("onnxruntime")  # before the exporter does
        names, program = list(map(input_name, range(len(graph.args)))), exported_program(graph)
        file = draft / ONNX_FILE
        torch.onnx.export(program, (), file, input_names=names, dynamo=True, verbose=False)

    return made_once(folder / FLOAT_ONNX, graph, make) / ONNX_FILE


def calibrating_arrays(graph: Graph) -> list[list[Any]]:
    chosen = [one for i, one in enumerate(graph.tensors_of_samples()) if calibrates(i)]
    chosen = chosen[:: 1 + (len(chosen) - 1) // _MOST_CALIBRATING]
    return [[tensor.detach().cpu().contiguous().numpy() for tensor in one] for one in chosen]


def through_numpy(run: Run) -> Call:
    """Returns a call on tensors, for a runtime that takes arrays. No tensor is copied."""

    def call(*tensors: torch.Tensor) -> list[torch.Tensor]:
        return list(map(torch.from_numpy, run(*[tensor.detach().numpy() for tensor in tensors])))

    return call


def int8_overflows() -> bool:
    """Whether this CPU's int8 products saturate unless the weights have only 7 bits."""
    has_vnni = any(flag.endswith("vnni") for flag in cpu_features() or ())
    return platform.machine() == "x86_64" and not has_vnni
