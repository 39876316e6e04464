"""Runs a model through TorchScript, with one of its fusers or with none."""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from ..compilers import torchscript_internals
from ..contract.recipe_options import Options
from ..state import layouts
from .graph import Graph
from .serving import Applied


def freezes(use: str, settings: dict[str, Any]) -> bool:
    return bool(settings.get("freeze", use == "onednn"))


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Traces or scripts the model. The handle holds TorchScript's flags, which are global."""
    settings = options.options or {}
    scripts = settings.get("capture") == "script"
    torchscript_internals.set_nnc_options(settings)
    # A scripted model needs the pass that adds autocast's casts. A trace already holds them, and
    # the pass would turn some of its outputs back to float32.
    flags = torchscript_internals.select_fuser(options.use, autocast_pass=scripts)
    graph = None if scripts else Graph(model, samples, options)
    captured = _traced(graph) if graph else torch.jit.script(model)
    if freezes(options.use, settings) and isinstance(captured, torch.jit.ScriptModule):
        captured = torch.jit.freeze(captured)
    return Applied(captured, flags, graph.wrap if graph else None, graph=graph)


def _traced(graph: Graph) -> Any:
    """Traces the graph, and undoes what that call did to buffers such as running statistics."""
    buffers = (x for x in graph.module.buffers() if not x.requires_grad and layouts.is_ordinary(x))
    saved = [(buffer, buffer.clone()) for buffer in buffers]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        traced = torch.jit.trace(graph.module, graph.general_args(), check_trace=False)
    for warning in caught:
        is_in_torch = warning.filename.startswith(os.path.dirname(torch.__file__))
        if "might cause the trace to be incorrect" in str(warning.message) and not is_in_torch:
            place = f"{os.path.basename(warning.filename)}:{warning.lineno}"
            is_literal = "registered as constants" in str(warning.message)
            graph.made_constant = graph.made_constant or (None if is_literal else place)
    if traced is graph.module:  # PYTORCH_JIT=0 turns tracing off
        traced(*graph.args)
    for buffer, values in saved:
        if buffer.shape == values.shape and not torch.equal(buffer, values):
            layouts.write(buffer, values)
    return traced
