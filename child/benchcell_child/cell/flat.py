"""Finds a model's results among the tensors that its graph returns, without rebuilding them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..recipes.graph import Graph
from ..state import nested
from .inputs import replaced_tensors


class Layout:
    """Remembers the path of each tensor that a graph returns. It must have been called."""

    def __init__(self, graph: Graph, example: Any) -> None:
        (args, kwargs), met = graph.copy_of_inputs()
        inputs = args if type(example) in (tuple, list) else args[0] if args else kwargs
        before = nested.tensors(inputs, "input")
        returned = [torch.empty(0) for _ in range(graph.output_count)]
        # A result is one of the graph's arguments, or one of the tensors that it returns.
        positions = {id(tensor): i for i, tensor in enumerate((*graph.args, *returned))}
        leaves = nested.leaves(graph.output(returned, met), "output")
        self._constants = {path: x for path, x in leaves.items() if id(x) not in positions}
        self._outputs = {path: positions[id(x)] for path, x in leaves.items() if id(x) in positions}
        replaced = replaced_tensors(inputs, before).items()
        self.replaced = {path: positions[id(tensor)] for path, tensor in replaced}

    def outputs(self, returned: Any, args: Sequence[Any]) -> dict[str, Any]:
        return {**self._constants, **_picked(self._outputs, returned, args)}

    def replaced_inputs(self, returned: Any, args: Sequence[Any]) -> dict[str, torch.Tensor]:
        """Returns the tensors that the model has put into its inputs."""
        return _picked(self.replaced, returned, args)


def _picked(positions: dict[str, int], returned: Any, args: Sequence[Any]) -> dict[str, Any]:
    tensors = (*args, *(returned if isinstance(returned, (tuple, list)) else (returned,)))
    return {path: tensors[position] for path, position in positions.items()}
