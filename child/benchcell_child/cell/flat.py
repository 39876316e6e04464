"""Wraps a model so that only tensors go in and out, which is all that tracing and export accept."""

from __future__ import annotations

from typing import Any

import torch

from ..state import nested
from .inputs import replaced_tensors
from .model import BuiltModel
from .unfinished import Finisher


class Layout:
    """Remembers where each flat output stood among the model's own results."""

    def __init__(self) -> None:
        self._output_paths: list[str] = []
        self._constants: dict[str, Any] = {}
        self.replaced_paths: list[str] = []  # of tensors that the model puts into its inputs

    def flatten(self, output: Any, replaced: dict[str, torch.Tensor]) -> tuple[torch.Tensor, ...]:
        """Returns the output's tensors, and then those that the model put into its inputs.

        A compiler would otherwise drop the work of updating a cache that is passed as an input.
        """
        leaves = nested.leaves(output, "output")
        tensors = {path: x for path, x in leaves.items() if isinstance(x, torch.Tensor)}
        self._output_paths, self.replaced_paths = list(tensors), list(replaced)
        self._constants = {path: x for path, x in leaves.items() if path not in tensors}
        return (*tensors.values(), *replaced.values())

    def outputs(self, flat: Any) -> dict[str, Any]:
        return {**self._constants, **dict(zip(self._output_paths, _as_sequence(flat)))}

    def replaced_inputs(self, flat: Any) -> dict[str, torch.Tensor]:
        return dict(zip(self.replaced_paths, _as_sequence(flat)[len(self._output_paths) :]))


def _as_sequence(flat: Any) -> Any:
    return flat if isinstance(flat, (tuple, list)) else (flat,)


def flat_inputs(built: BuiltModel) -> tuple[torch.Tensor, ...]:
    """Returns each distinct input tensor."""
    return tuple({id(x): x for x in nested.tensors(built.inputs).values()}.values())


def flattened(built: BuiltModel) -> tuple[torch.nn.Module, Layout]:
    """Returns a module that takes `flat_inputs`, and the layout that its first call fills in."""
    layout = Layout()

    class Flat(torch.nn.Module):
        def forward(self, *tensors: torch.Tensor) -> Any:
            given = iter(tensors)
            called = built.with_inputs(nested.map_tensors(built.inputs, lambda _: next(given)))
            before = nested.tensors(called.inputs, "input")
            output = Finisher(built).finish(built.model(*called.args, **called.kwargs), keep=True)
            flat = layout.flatten(output, replaced_tensors(called.inputs, before))
            flat = flat or tensors[:1] or (torch.zeros(()),)  # a trace must return something
            return flat[0] if len(flat) == 1 else flat

    module = Flat()
    module.parts = torch.nn.ModuleList(built.modules)
    for i, tensor in enumerate(built.holdings.tensors.values()):
        if tensor.requires_grad:  # the tracer refuses such a tensor as a constant
            module.register_buffer(f"held{i}", tensor)
    module.training = built.workload.step.grad
    return module, layout
