"""A model with only tensors going in and out, which is all that tracing and export accept."""

from __future__ import annotations

from typing import Any

import torch

from ..building.model import BuiltModel
from ..tensors import nested


class Layout:
    """Where the flat outputs stood in the model's own."""

    def __init__(self) -> None:
        self._paths: list[str] = []
        self._constants: dict[str, Any] = {}

    def flatten(self, output: Any) -> tuple[torch.Tensor, ...]:
        found = nested.leaves(output, "output")
        tensors = {path: x for path, x in found.items() if isinstance(x, torch.Tensor)}
        self._paths = list(tensors)
        self._constants = {path: x for path, x in found.items() if path not in tensors}
        return tuple(tensors.values())

    def leaves(self, output: Any) -> dict[str, Any]:
        flat = output if isinstance(output, (tuple, list)) else (output,)
        return {**self._constants, **dict(zip(self._paths, flat))}


def flat_inputs(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[torch.Tensor, ...]:
    return tuple({id(x): x for x in nested.tensors((args, kwargs)).values()}.values())


def flattened(built: BuiltModel) -> tuple[torch.nn.Module, Layout]:
    layout = Layout()

    class Flat(torch.nn.Module):
        def forward(self, *tensors: torch.Tensor) -> Any:
            given = iter(tensors)
            args, kwargs = nested.map_tensors((built.args, built.kwargs), lambda _: next(given))
            # A trace must return something.
            flat = layout.flatten(built.model(*args, **kwargs)) or tensors[:1] or (torch.zeros(()),)
            return flat[0] if len(flat) == 1 else flat

    module = Flat()
    module.parts = torch.nn.ModuleList(built.modules)
    for i, tensor in enumerate(built.held):
        if tensor.requires_grad:  # the tracer refuses such a tensor as a constant
            module.register_buffer(f"held{i}", tensor)
    module.training = built.workload.mode != "eval"
    return module, layout
