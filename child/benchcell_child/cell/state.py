"""Lists the tensors that a built model reads."""

from __future__ import annotations

import torch

from ..building.captured_weights import captured_objects
from ..building.model import BuiltModel
from ..calls.inputs import tensor_view
from ..tensors import nested


def tensors_of(built: BuiltModel) -> list[torch.Tensor]:
    """Returns every tensor and NumPy array that a call reads, in the same order in any process.

    Inputs that the model computed are left out. They follow from the rest, but their rounding
    depends on the threads and on the version of the code.
    """
    inputs = nested.leaves(built.inputs, "input")
    parts = [part for module in built.modules for part in module.modules()]
    values = [
        *built.weights().values(),
        *(value for part in parts for value in vars(part).values()),
        *captured_objects(built.model),
        *(value for path, value in inputs.items() if not built.is_computed(path)),
    ]
    distinct = {id(value): value for value in values}.values()
    views = [x if isinstance(x, torch.Tensor) else tensor_view(x) for x in distinct]
    return [tensor for tensor in views if tensor is not None]
