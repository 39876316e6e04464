"""Runs a model through torch.export and AOTInductor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..compilers import dynamo_internals, inductor_internals
from ..contract.recipe_options import Options
from .graph import Graph
from .serving import Applied


def apply(model: Any, samples: Sequence[Any], options: Options) -> Applied:
    """Exports and compiles the model. The handle is the exported program."""
    graph = Graph(model, samples[0], options)
    program = dynamo_internals.export(graph.module, graph.args, graph.dynamic_dims)
    call = inductor_internals.compile_ahead_of_time(program, options.options or {})
    return Applied(call, program, graph.wrap, graph=graph)
